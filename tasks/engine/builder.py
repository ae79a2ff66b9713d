"""Judges and builds one target. This is the same for every kind."""

import os
from contextlib import ExitStack, suppress

from ...core.allocation import collector_paused
from ...core.digests import digest_chunks
from ...core.errors import UserError, about
from ...core.output import Draft, Output
from ..project.project import Target
from .baked import Baked, bake, changed_assets, run_checks
from .disk import Disk, InputChangedError, WouldMapError
from .facts import Content, Facts, Stamp, UserCode
from .folder import Folder
from .inputs import Inputs, Memos
from .outcome import Outcome
from .recipe import recipe_changes, recipe_of
from .record import Record, RecordFile
from .stamps import Stamps, digest_of

ATTEMPTS = 5
_SPARE_MEMOS, _MEMOS_PER_FACT = 2000, 8


class Builder:
    def __init__(self, target: Target, disk: Disk) -> None:
        self.target, self.disk = target, disk
        self.folder = Folder(disk.project, target.name, target.kind)
        self.records = RecordFile(disk.project, target.name)
        self._recipe = recipe_of(target)
        self._memos: Memos = {}
        self._adopted: Record | None = None

    def why_stale(self, refresh: bool = True) -> list[str]:
        """Nothing, if the outputs are what a clean build would write.

        With `refresh`, a fresh target stores any new stamps, so that no later run hashes again.
        """
        if not (record := self._record()):
            return ["first build"]
        if record.recipe != self._recipe:
            return recipe_changes(record.recipe, self._recipe)
        if reasons := self.disk.changes(record.facts) or self._damage(record.outputs):
            return reasons
        if refresh and (stamps := self._stamps(record.facts, record.outputs)) != record.stamps:
            with suppress(UserError):  # a read-only output can still be fresh
                self._save(record._replace(stamps=stamps))
        return []

    def facts(self) -> Facts:
        """What the last good build read."""
        return record.facts if (record := self._record()) else {}

    def outputs(self) -> dict[str, str | None]:
        """The digest of each file that the last good build wrote."""
        return record.outputs if (record := self._record()) else {}

    def build(self) -> Outcome:
        """Build, and try again while inputs move."""
        moved = None
        for _ in range(ATTEMPTS):
            try:
                return self.attempt()
            except InputChangedError as error:
                moved = error
        return Outcome({}, UserError(f"{moved} keeps changing; build again when it is complete"))

    @collector_paused()
    def attempt(self) -> Outcome:
        """Build once. If an input changes meanwhile, publish nothing and raise."""
        # Under watch, each edit of a header leaves a few memos behind that nothing will ask for.
        if len(self._memos) > _SPARE_MEMOS + _MEMOS_PER_FACT * len(self.facts()):
            self._memos.clear()
        inputs = Inputs(self.target, self.disk, self._memos)
        try:
            with about(self.folder.path), self.records.lock():
                self.disk.start_build()
                return self._publish(self._bake(inputs), inputs)
        except WouldMapError:
            from .child import attempt_in_child

            return attempt_in_child(self.target, self.disk)
        except InputChangedError:
            raise
        except Exception as error:
            inputs.check_unchanged()  # a half-written input explains any error
            if not isinstance(error, UserError):
                raise
            # The folder may be the cause, so a change to it is worth another try too.
            folder = Stamp(self.folder.path)
            return Outcome(inputs.facts | {folder: self.disk.fresh_answer(folder)}, error)

    def rehearse(self) -> None:
        """Fill the memos and import the emitters, so that watch's first save is as quick as any."""
        with suppress(UserError, InputChangedError, WouldMapError):
            if not self._memos:
                inputs = Inputs(self.target, self.disk, self._memos, read_only=True)
                digest_chunks(bake(self.target, inputs, "").outputs[-1].chunks())

    def differences(self) -> list[str]:
        """How the outputs differ from a clean build's, found without writing anything."""
        outputs = bake(
            self.target,
            Inputs(self.target, self.disk, {}, read_only=True),
            self.disk.project.config,
        ).outputs
        present, due = self._survey(outputs)
        expected = present | {output.name: digest_chunks(output.chunks()) for output in due}
        return self._damage(expected, "differs")

    def _bake(self, inputs: Inputs) -> Baked:
        baked = bake(self.target, inputs, self.disk.project.config)
        assert all(self.folder.is_ours(output.name) for output in baked.outputs)
        baked.remarks.extend(run_checks(baked.checks, inputs.steps))
        return baked

    def _publish(self, baked: Baked, inputs: Inputs) -> Outcome:
        from .drafts import write_drafts

        self.folder.claim()
        present, due = self._survey(baked.outputs)
        with ExitStack() as stack:
            drafts = {o.name: stack.enter_context(Draft(self.folder.file(o.name))) for o in due}
            digests = present | write_drafts(self.target.task, due, drafts)
            inputs.check_unchanged()
            written = [name for name in drafts if digests[name] != present[name]]
            # Payloads go first, so that no source ever names one that is not there.
            for name in sorted(written, key=lambda name: not name.endswith(".bin")):
                drafts[name].publish()
        self.folder.remove(removed := self.folder.our_files() - digests.keys())

        fingerprints = {output.name: output.fingerprint for output in baked.outputs}
        changes = [
            text for each in baked.inventories for text in changed_assets(each, inputs.steps)
        ]
        inputs.step_cache.prune()
        stamps = self._stamps(inputs.facts, digests)
        self._save(Record(self._recipe, inputs.facts, digests, fingerprints, stamps))
        return Outcome(inputs.facts, None, written, sorted(removed), changes + baked.remarks)

    def _survey(self, outputs: list[Output]) -> tuple[dict[str, str | None], list[Output]]:
        """Each file's digest as it is now, and the outputs that the record cannot vouch for."""
        record = self._reusable()
        present = {output.name: self._digest(output.name) for output in outputs}
        due = [
            output
            for output in outputs
            if output.fingerprint is None
            or output.fingerprint != record.fingerprints.get(output.name)
            or present[output.name] != record.outputs[output.name]
        ]
        return present, due

    def _reusable(self) -> Record:
        """Fingerprints leave out the recipe, so they count only while that is the same."""
        record = self._record()
        return record if record and record.recipe == self._recipe else Record({}, {}, {}, {}, {})

    def _damage(self, outputs: dict[str, str | None], verdict: str = "was modified") -> list[str]:
        try:
            present = self.folder.our_files()
        except UserError as error:
            return [str(error)]
        reasons = [f"{name} is left over" for name in sorted(present - outputs.keys())]
        for name, digest in outputs.items():
            if self._digest(name) != digest:
                reasons.append(f"{name} {verdict if name in present else 'is missing'}")
        if not reasons and not self.folder.is_marked():
            return ["the folder's marker changed"]
        return reasons

    def _digest(self, name: str) -> str | None:
        place = self.folder.file(name)
        try:
            return digest_of(self.disk.stamps, f"{self.folder.path}/{name}", place, os.stat(place))
        except OSError:
            return None

    def _record(self) -> Record | None:
        record = self.records.load()
        if record and record is not self._adopted:
            self._adopted = record
            for path, stamp in record.stamps.items():  # what we have seen ourselves is newer
                self.disk.stamps.setdefault(path, stamp)
        return record

    def _save(self, record: Record) -> None:
        self._adopted = record
        self.records.save(record)

    def _stamps(self, facts: Facts, outputs: dict[str, str | None]) -> Stamps:
        paths = [question.path for question in facts if isinstance(question, (Content, UserCode))]
        paths += [f"{self.folder.path}/{name}" for name in outputs]
        return {path: stamp for path in paths if (stamp := self.disk.stamps.get(path))}
