"""Works out from today's inputs what a binary must hold of a target, and what it must not show."""

import re
from collections.abc import Iterator
from typing import Any

from ...core.emit.arrays import dtype_tag
from ...core.emit.assets import Asset, StoredAsset
from ...core.errors import UserError, about
from ...core.files import Files
from ...core.verify.expected import Expected
from ..engine.disk import Disk
from ..engine.facts import Content
from ..kinds import load_kind
from ..kinds.tensor_sources import tensors_of
from ..project.project import Target
from .unbuilt_inputs import UnbuiltInputs

# The comments that open a source file are mostly its licence, which a product may well repeat.
_OPENING_COMMENTS = re.compile(rb"(?:\xef\xbb\xbf|\s|//[^\n]*+|/\*.*?\*/)*+", re.DOTALL)


def expect(target: Target, disk: Disk) -> Expected:
    files, options = UnbuiltInputs(target, disk), target.options
    with about(target.task):
        if getattr(options, "transform", None):
            _require_built(files, disk)
        stored = _stored(target, files)
        table = _table(target, files, stored)
        expected = Expected(target.task, stored, table=table, is_tuning=target.kind == "tuning")
        encrypted = getattr(options, "encrypted", False)
        if encrypted or (target.kind == "kernels" and options.layout != "c"):
            plain = [each.asset for each in stored if not each.shared]
            expected = expected._replace(secrets=[*plain, *_originals(target, files)])
        if encrypted:
            expected = expected._replace(key=files.key(options.key_file, options.key_env))
        return expected


def _stored(target: Target, files: Files) -> list[StoredAsset]:
    kind: Any = load_kind(target.kind)
    arguments = target.name, target.options, files
    if hasattr(kind, "traces"):
        traces = enumerate(kind.traces(*arguments), 1)
        assets = [Asset.of(f"part {number} of the table", data) for number, data in traces]
        return [StoredAsset(asset, asset.size, asset.chunks, alignment=1) for asset in assets]
    if hasattr(kind, "stored"):
        return list(kind.stored(*arguments))
    return list(kind.plan(*arguments).stored())


def _table(target: Target, files: Files, stored: list[StoredAsset]) -> list[tuple[int, int]]:
    """Return the type tag and rank of each tensor, if a table points to their arrays."""
    if not getattr(target.options, "table", False) or stored[0].head:
        return []
    tensors = {tensor.name: tensor for tensor in tensors_of(target.options, files)[0]}
    ordered = [tensors[each.asset.name] for each in stored]
    return [(dtype_tag(tensor.dtype), len(tensor.shape)) for tensor in ordered]


def _originals(target: Target, files: UnbuiltInputs) -> Iterator[Asset]:
    """Yield what the assets were before they were minified, compiled or converted."""
    options = target.options
    if target.kind in ("kernels", "shaders"):
        read = [question.path for question in files.facts if isinstance(question, Content)]
        for path in sorted(set(read) - {options.key_file, str(options.variants)}):
            yield Asset.of(path, _OPENING_COMMENTS.sub(b"", files.read(path), count=1))
    elif target.kind == "params":
        dtype = None if options.shape is None else options.dtype
        as_saved = options.replace(transform=None, quantise=(), dtype=dtype, endian="little")
        if as_saved != options:
            for tensor in tensors_of(as_saved, files)[0]:
                yield Asset(tensor.name, tensor.nbytes, "", tensor.pieces)


def _require_built(files: UnbuiltInputs, disk: Disk) -> None:
    """A transform runs in a process of its own, which reads other targets' outputs from disk."""
    if any(disk.answer(Content(path)) != files.digest(path) for path in files.generated):
        raise UserError("its transform reads another target, which is out of date; build first")
