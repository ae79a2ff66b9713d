"""A script as a tool, with no need of rules_shell."""

def _launcher_impl(ctx):
    executable = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = executable, target_file = ctx.file.script, is_executable = True)
    return [DefaultInfo(executable = executable, runfiles = ctx.runfiles(ctx.files.data))]

launcher = rule(
    implementation = _launcher_impl,
    executable = True,
    attrs = {
        "script": attr.label(allow_single_file = True),
        "data": attr.label_list(allow_files = True),
    },
)
