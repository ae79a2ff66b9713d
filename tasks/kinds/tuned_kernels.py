"""Holds a tuning table to the kernels that its `kernels` key names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...core.files import Files
from ...core.kernels.variants import Variant, list_variants
from ...core.steps import Check
from ...core.tuning.drift import KernelFile, KernelIndex, Use, changed_kernels
from ...core.tuning.merge import Merged
from .kernel_sources import KernelSources, check_of, kernels_of, reader_of


def review(
    target: str,
    options: KernelSources,
    files: Files,
    results: Sequence[Merged],
    launch_parameters: Sequence[str],
) -> Iterator[Check | str]:
    """Refuse results that do not fit the kernels, then yield the remarks and checks on the rest."""
    reader = reader_of(options, files, "minified")
    kernels = (
        KernelFile(
            name, path, reader.source(path).language, reader.whole_text(path), files.read(path)
        )
        for name, path in kernels_of(options, files)
    )
    uses = KernelIndex(target, kernels, options.defines).uses(results, launch_parameters)
    yield from changed_kernels(uses)
    if options.check:
        yield from _checks(options, files, uses)


def _checks(options: KernelSources, files: Files, uses: Sequence[Use]) -> Iterator[Check]:
    """Yield a check of each variant of a kernel with each result, whose parameters come last."""
    variants: dict[str, list[Variant]] = defaultdict(list)
    for variant in list_variants(files, options.sources, options.variants):
        variants[variant.path].append(variant)
    checks: dict[str, Check] = {}
    for path, setting in dict.fromkeys((use.kernel.path, use.setting) for use in uses):
        tuned = {name: str(value) for name, value in setting.parameters}
        for variant in variants[path] if tuned else ():
            if check := check_of(
                options, files, path, dict(variant.defines) | tuned, variant.flags
            ):
                checks[check.key] = check
    yield from checks.values()
