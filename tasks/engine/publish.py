"""Puts a target's outputs into its folder. Every command that generates C goes through here."""

import os
from collections.abc import Callable, Collection
from contextlib import ExitStack
from typing import NamedTuple

from ...core.errors import about
from ...core.output import Draft, Output
from .drafts import write_drafts
from .folder import Folder


class Published(NamedTuple):
    digests: dict[str, str | None]  # of every output
    written: list[str]
    removed: list[str]


def publish(
    folder: Folder,
    outputs: list[Output],
    is_current: Callable[[Output, str | None], bool] = lambda output, digest: False,
    check_inputs: Callable[[], None] = lambda: None,
    former: Collection[str] = (),
) -> Published:
    """Replace the files whose bytes differ, and delete those of ours that are left over.

    An output is not even generated if `is_current` accepts the digest of its file. `check_inputs`
    runs when all are drafted and none is in place. `former` names the last build's outputs.
    """
    present = {output.name: folder.digest(output.name) for output in outputs}
    folder.claim(present)
    with about(folder.path):
        os.makedirs(folder.abs_path, exist_ok=True)
    due = [output for output in outputs if not is_current(output, present[output.name])]
    with ExitStack() as stack:
        drafts = {o.name: stack.enter_context(Draft(folder.file(o.name))) for o in due}
        digests = present | write_drafts(folder.label, due, drafts)
        check_inputs()
        written = [name for name in drafts if digests[name] != present[name]]
        # Payloads go first, so that no source ever names one that is not there.
        for name in sorted(written, key=lambda name: not folder.is_payload(name)):
            drafts[name].publish()
    return Published(digests, written, folder.settle(digests, former))
