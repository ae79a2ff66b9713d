"""`bakein_library`: a C library of everything that a config bakes."""

load("@rules_cc//cc:defs.bzl", "cc_library")

# The names of the generated files depend on the config, which Bazel cannot read in advance, so the
# outputs are folders. tasks/commands/bazel_folders.py fills them.
_FOLDERS = ["sources", "include", "models"]

def _stage(ctx):
    """Link the inputs into one tree, where generated files lie beside those of the checkout.

    Returns the links, the config's first.
    """
    files = depset([ctx.file.config] + ctx.files.srcs).to_list()
    paths = [file.short_path.replace("../", "external/") for file in files]

    # Without a sandbox old links stay, so another list of inputs gets another tree.
    tree = "%s/inputs%d" % (ctx.label.name, hash(str(paths)))
    links = []
    for file, path in zip(files, paths):
        declare = ctx.actions.declare_directory if file.is_directory else ctx.actions.declare_file
        links.append(declare(tree + "/" + path))
        ctx.actions.symlink(output = links[-1], target_file = file)
    return links

def _bake_impl(ctx):
    inputs = _stage(ctx)
    folders = {name: ctx.actions.declare_directory(ctx.label.name + "/" + name) for name in _FOLDERS}
    ctx.actions.run(
        executable = ctx.executable.tool,
        arguments = ["build", "-c", inputs[0].path, "--bazel", folders["include"].dirname] + ctx.attr.flags,
        inputs = inputs,
        outputs = folders.values(),
        use_default_shell_env = True,
        mnemonic = "Bakein",
        progress_message = "Baking %s" % ctx.label,
    )
    return [
        OutputGroupInfo(**{name: [folder] for name, folder in folders.items()}),
        platform_common.TemplateVariableInfo({"BAKEIN_INCLUDE": folders["include"].path}),
    ]

_bake = rule(
    implementation = _bake_impl,
    attrs = {
        "config": attr.label(allow_single_file = True),
        "srcs": attr.label_list(allow_files = True),
        "flags": attr.string_list(),
        "tool": attr.label(allow_files = True, executable = True, cfg = "exec"),
    },
)

def bakein_library(
        name,
        config = "bakein.toml",
        srcs = [],
        tasks = [],
        asm = False,
        tool = Label("//:bakein"),
        copts = [],
        includes = [],
        toolchains = [],
        **kwargs):
    """Bake a config into a cc_library, and its converted models into the filegroup NAME_models.

    Args:
      name: the library's name.
      config: the bakein.toml.
      srcs: every file that the targets read.
      tasks: the targets to bake, such as "kernels:gpu"; all by default.
      asm: whether `encoding = "auto"` means "asm".
      tool: the bakein command.
      copts: as for cc_library.
      includes: as for cc_library.
      toolchains: as for cc_library.
      **kwargs: passed to cc_library.
    """
    common = {key: kwargs[key] for key in ["tags", "testonly", "target_compatible_with"] if key in kwargs}
    bake = name + ".bakein"
    flags = tasks + (["--asm"] if asm else [])
    _bake(name = bake, config = config, srcs = srcs, flags = flags, tool = tool, **common)
    for folder in _FOLDERS:
        native.filegroup(
            name = name + "_" + folder,
            srcs = [bake],
            output_group = folder,
            visibility = kwargs.get("visibility"),
            **common
        )
    cc_library(
        name = name,
        srcs = [name + "_sources"],
        hdrs = [name + "_include"],
        includes = includes + [bake + "/include"],
        copts = copts + ["-I$(BAKEIN_INCLUDE)"],  # .incbin does not search `includes`
        toolchains = toolchains + [bake],
        **kwargs
    )
