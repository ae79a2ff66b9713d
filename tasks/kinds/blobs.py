"""`[blobs.NAME]`: one file, whole, or a set of files that C finds by path."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from ...core.emit.assets import Asset, Catalog, Members, Plan
from ...core.emit.file_names import archive_files, blob_files
from ...core.errors import UserError
from ...core.files import Files
from ...core.output import Inventory, Output
from .options import OptionError, Shards
from .storage import StorageOptions, bake_plan, inventory_of


class Options(StorageOptions):
    source: str | None = None
    sources: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    nul: bool = False
    symbol: str | None = None

    def validate(self) -> None:
        super().validate()
        if self.source is None and not self.sources:
            raise OptionError("source", "this key is required; or, for a set of files, `sources`")
        if self.source is not None and self.sources:
            raise OptionError("sources", "is for a set of files, and `source` for one; drop either")
        if self.exclude and not self.sources:
            raise OptionError("exclude", "needs `sources`")
        if self.symbol is not None:
            if not re.fullmatch(r"[A-Za-z_]\w*", self.symbol, re.ASCII):
                raise OptionError("symbol", 'must be a C name, such as "g_model_data"')
            if self.sources or self.storage.packed:
                raise OptionError("symbol", "needs one `source`, neither encrypted nor compressed")
        if self.source is not None:
            self.shards = Shards(1)  # so its files are always known in advance


def plan(name: str, options: Options, files: Files) -> Plan:
    if options.source is None:
        from ...core.emit.sets import plan_set

        members = files.memo("members", lambda: _members(options, files))
        paths = [path for _, path in members]
        catalog = Catalog(members, partial(Asset.of_file, files), files.memo)
        nul = "uncounted" if options.nul else "none"
        planned = plan_set(name, catalog, options.storage, files, nul, wide=True)
    else:
        from ...core.emit.blobs import plan_blob

        paths = [path := _single_path(options.source, files)]
        data = files.map(path)
        asset = Asset(path, len(data), files.digest(path), lambda: (data,))
        planned = plan_blob(name, asset, options.storage, files, options.nul, options.symbol)
    return planned._replace(remarks=list(_notes_on_models(paths, files)))


def bake(name: str, options: Options, files: Files) -> Iterator[Output | Inventory | str]:
    planned = plan(name, options, files)
    yield from bake_plan(f"blobs:{name}", options, planned)
    if options.sources:
        yield inventory_of(planned)


def known_files(name: str, options: Options) -> list[str]:
    if options.sources:
        return archive_files(name, options.storage)
    return blob_files(name, options.storage, options.symbol)


def sizes(options: Options, files: Files) -> dict[str, int]:
    if options.source is None:
        return {name: files.size(path) for name, path in _members(options, files)}
    path = _single_path(options.source, files)
    return {path: files.size(path)}


def _single_path(source: str, files: Files) -> str:
    path, *others = files.expand([source])
    if others:
        raise UserError(
            f"{source!r} matches {path}, {others[0]}{' and more' * bool(others[1:])}, "
            "but a blob is one file; for a set of files, write `sources`"
        )
    if files.is_dir(path):
        raise UserError(
            f"is a folder, but a blob is one file; name it as {source}/FILE, "
            "or for a set of files write `sources`",
            path,
        )
    return path


def _members(options: Options, files: Files) -> Members:
    from ...core.named_files import named_files

    patterns = [f"{each}/**/*" if files.is_dir(each) else each for each in options.sources]
    return tuple(named_files(files, patterns, options.exclude).items())


def _notes_on_models(paths: Iterable[str], files: Files) -> Iterator[str]:
    for path in paths:
        if path.lower().endswith((".tflite", ".onnx")):
            from ...core.tensors.formats.blob_notes import notes

            yield from notes(path, files.map(path))
