"""Assets, which are what a kind hands in, and the plan of their storage, which it gets back."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from ..chunks import Chunks
from ..digests import Bytes, digest
from ..files import Files
from ..output import Output

Members = tuple[tuple[str, str], ...]  # each asset's name, and where it comes from


class Asset(NamedTuple):
    """A name, and bytes that come in chunks."""

    name: str
    size: int
    digest: str  # changes whenever the bytes do
    chunks: Chunks
    # Optionally, its bytes again in pieces, each with whether other assets may hold it too.
    pieces: Sequence[tuple[bytes, bool]] = ()

    @staticmethod
    def of(name: str, data: Bytes) -> "Asset":
        return Asset(name, len(data), digest(data), lambda: (data,))

    @staticmethod
    def of_pieces(name: str, pieces: Sequence[tuple[bytes, bool]]) -> "Asset":
        texts = [text for text, _ in pieces]
        outline = ascii([(digest(text), shared) for text, shared in pieces]).encode()
        return Asset(name, sum(map(len, texts)), digest(outline), lambda: texts, pieces)

    @staticmethod
    def of_file(files: Files, name: str, path: str) -> "Asset":
        """Return an asset whose file is read only when its bytes are needed."""
        return Asset(name, files.size(path), files.digest(path), lambda: (files.map(path),))


class Catalog(NamedTuple):
    """The assets of a set, which are loaded on demand."""

    members: Members
    load: Callable[[str, str], Asset]
    # With `Files.memo` here, watch loads and packs only the assets whose files changed.
    memo: Callable[[Hashable, Callable[[], Any]], Any] = lambda name, compute: compute()

    @staticmethod
    def of(assets: Iterable[Asset]) -> "Catalog":
        """Return a catalog of assets that are at hand. Their names must be distinct."""
        by_name = {asset.name: asset for asset in assets}
        return Catalog(tuple((name, "") for name in by_name), lambda name, _: by_name[name])


class StoredAsset(NamedTuple):
    """An asset, with the bytes that stand for it in a binary."""

    asset: Asset
    size: int
    chunks: Chunks  # they lie end to end in the binary
    alignment: int
    shared: bool = False  # a piece that several assets hold, which is named by its hash
    ending: bytes = b""  # follows the chunks, and is not counted in `size`
    head: Callable[[], bytes] | None = None  # if it is an entry of an archive
    symbol: str | None = None  # if it is an array of its own


class Plan(NamedTuple):
    """All that a target bakes. Making a plan writes no output."""

    outputs: list[Output]
    size: int  # the bytes that it adds to a binary, apart from code
    stored: Callable[[], Iterable[StoredAsset]]
    remarks: Sequence[str] = ()
