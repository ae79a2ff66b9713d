"""What the archiver keeps between builds."""

import pytest

from bakein.core.digests import digest
from bakein.core.emit.assets import Asset, Catalog
from bakein.core.emit.sets import plan_set
from bakein.core.emit.storage import Storage
from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.steps import Steps

LARGE = bytes(4 << 20)


class KeptSteps(Steps):
    def __init__(self):
        self.results = {}

    def get(self, key):
        return self.results.get(key)

    def put(self, key, chunks):
        self.results[key] = b"".join(chunks)


@pytest.fixture
def files():
    files = Files()
    files.steps = KeptSteps()
    return files


def outputs(files, assets):
    storage = Storage("asm", shards=4, compressed=True)
    return plan_set("set", Catalog.of(assets), storage, files).outputs


def written(files, assets):
    return {output.name: b"".join(output.chunks()) for output in outputs(files, assets)}


def test_only_the_shard_that_changed_is_read_again(files):
    read = set()

    def asset(name, data):
        return Asset(name, len(data), digest(data), lambda: read.add(name) or [data])

    assets = [asset(str(index), LARGE) for index in range(12)]
    before = {each.fingerprint for each in outputs(files, assets)}
    read.clear()
    assert {each.fingerprint for each in outputs(files, assets)} == before and not read
    outputs(files, [asset("0", LARGE + b"!"), *assets[1:]])
    assert "0" in read and len(read) < 6


def test_a_summary_of_bytes_that_changed_meanwhile_is_noticed_and_replaced(files):
    right = Asset.of("a", LARGE)
    outputs(files, [right._replace(chunks=lambda: [b"edited" + LARGE[6:]])])
    with pytest.raises(UserError, match="changed while it was being packed"):
        written(files, [right])
    assert written(files, [right]) == written(Files(), [right])


def test_an_asset_of_4_gib_is_refused_before_it_is_read():
    huge = Asset("huge", 1 << 32, "digest", lambda: pytest.fail("it was read"))
    with pytest.raises(UserError, match="'huge' takes 4 GiB or more"):
        outputs(Files(), [huge])
