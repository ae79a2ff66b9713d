"""Decides whether one target is up to date, and builds it. This is the same for every kind.

Most runs have nothing to do, so the modules that bake and write are imported only for a build.
"""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ...core.allocation import collector_paused
from ...core.digests import digest_chunks
from ...core.errors import UserError, about
from ...core.output import Output
from ..project.project import Target
from .disk import Disk, InputChangedError, WouldMapError
from .facts import Content, Facts, Stamp
from .marked_folder import MarkedFolder
from .outcome import Outcome
from .recipe import recipe_changes, recipe_of
from .record import Record, RecordFile

if TYPE_CHECKING:
    from .inputs import Inputs, Memos

ATTEMPTS = 5
_SPARE_MEMOS, _MEMOS_PER_FACT = 2000, 8


class Builder:
    def __init__(self, target: Target, disk: Disk) -> None:
        self.target, self.disk = target, disk
        self.folder = MarkedFolder(disk.project, target.name, target.kind, disk.stamps)
        self.records = RecordFile(disk.project, target.name)
        self._label = f"{disk.project.config}: [{target.kind}.{target.name}]"
        self._recipe = recipe_of(target)
        self._memos: Memos = {}

    def why_stale(self, refresh: bool = True) -> list[str]:
        """Return the reasons to rebuild; empty if up to date.

        With `refresh`, an up-to-date target stores any new stamps, so no later run hashes again.
        """
        if not (record := self.records.load()):
            return ["first build"]
        if record.recipe != self._recipe:
            return recipe_changes(record.recipe, self._recipe)
        untouched = self.disk.has_stamps(record.inputs.paths, record.inputs.stamps)
        to_check = [record.outputs] if untouched else [record.outputs, record.inputs]
        for table in to_check:
            table.share_stamps(self.disk.stamps)
        changes = self.disk.changes(record.other_facts if untouched else record.facts)
        if reasons := changes or self._damage(record.output_digests):
            return reasons
        if refresh and any(table.lacks_stamps(self.disk.stamps) for table in to_check):
            record.share_stamps(self.disk.stamps)
            with suppress(UserError):  # a read-only output can still be up to date
                self._save(record.facts, record.output_digests, record.fingerprints)
        return []

    def facts(self) -> Facts:
        """Return what the last good build read."""
        return record.facts if (record := self.records.load()) else {}

    def outputs(self) -> dict[str, str | None]:
        """Return the digest of each file that the last good build wrote."""
        return record.output_digests if (record := self.records.load()) else {}

    def build(self) -> Outcome:
        """Build, and start again if an input changes during the build."""
        changed = None
        for _ in range(ATTEMPTS):
            try:
                return self.attempt()
            except InputChangedError as error:
                changed = error
        return Outcome({}, UserError(f"{changed} keeps changing; build again when it is complete"))

    @collector_paused()
    def attempt(self) -> Outcome:
        """Build once. If an input changes meanwhile, publish nothing and raise."""
        # Under watch, each edit of a header leaves a few memos behind that nothing will ask for.
        if len(self._memos) > _SPARE_MEMOS + _MEMOS_PER_FACT * len(self.facts()):
            self._memos.clear()
        inputs = self._inputs(self._memos)
        try:
            with about(self.folder.path), self.records.lock():
                self.disk.start_build()
                try:
                    return self._bake_and_publish(inputs)
                finally:
                    inputs.step_cache.settle()
        except WouldMapError:
            from .child import attempt_in_child  # subprocess and pickle are slow to import

            return attempt_in_child(self.target, self.disk)
        except InputChangedError:
            raise
        except Exception as error:
            inputs.check_unchanged()  # a half-written input explains any error
            if not isinstance(error, UserError):
                raise
            # The folder may be the cause, so watch retries when that changes too.
            folder = Stamp(self.folder.path)
            return Outcome(inputs.facts | {folder: self.disk.fresh_answer(folder)}, error)

    def warm_up(self) -> None:
        """Fill the memos and import the emitters, so that watch's first save is as quick as any."""
        with suppress(UserError, InputChangedError, WouldMapError):
            if not self._memos:
                digest_chunks(self._dry_run(self._memos)[-1].chunks())

    def differences(self) -> list[str]:
        """Say how the outputs differ from those of a clean build, without writing anything."""
        expected, record = {}, self.records.load()
        for output in self._dry_run({}):
            found = self.folder.digest(output.name)
            current = self._is_current(record, output, found)
            expected[output.name] = found if current else digest_chunks(output.chunks())
        return self._damage(expected, "differs")

    def _dry_run(self, memos: "Memos") -> list[Output]:
        from .baked import bake

        return bake(self.target, self._inputs(memos, read_only=True), self._label).outputs

    def _inputs(self, memos: "Memos", read_only: bool = False) -> "Inputs":
        from .inputs import Inputs

        if not memos and (record := self.records.load()):  # with memos, watch has the stamps too
            record.share_stamps(self.disk.stamps)
        return Inputs(self.target, self.disk, memos, read_only)

    def _bake_and_publish(self, inputs: "Inputs") -> Outcome:
        from .baked import bake, changed_assets, run_checks
        from .publish import publish

        baked = bake(self.target, inputs, self._label)
        with about(self._label):
            remarks = [*baked.remarks, *run_checks(baked.checks, inputs.steps), *inputs.remarks]
        for path in self.disk.project.key_files.difference(self.target.patterns):
            if Content(path) in inputs.facts:
                raise UserError(f"is a key, and {self.target.task} would bake it; exclude it", path)
        is_current = partial(self._is_current, self.records.load())
        digests, written, removed = publish(
            self.folder, baked.outputs, is_current, inputs.check_unchanged, self.outputs()
        )
        changes = [c for each in baked.inventories for c in changed_assets(each, inputs.steps)]
        inputs.step_cache.prune()
        fingerprints = {output.name: output.fingerprint for output in baked.outputs}
        self._save(inputs.facts, digests, fingerprints)
        return Outcome(inputs.facts, None, written, removed, changes + remarks)

    def _is_current(self, record: Record | None, output: Output, digest: str | None) -> bool:
        """Return whether the record shows that the output would have this digest."""
        # Fingerprints leave out the recipe, so they count only while that is the same.
        if not record or record.recipe != self._recipe or output.fingerprint is None:
            return False
        recorded = record.fingerprints.get(output.name), record.output_digests.get(output.name)
        return recorded == (output.fingerprint, digest)

    def _damage(self, outputs: dict[str, str | None], verdict: str = "was modified") -> list[str]:
        """Describe how the folder differs from these outputs, each of which has its digest."""
        try:
            present, marked = self.folder.survey(outputs)
        except UserError as error:
            return [str(error)]
        reasons = [f"{name} is left over" for name in sorted(present - outputs.keys())]
        for name, digest in outputs.items():
            if (found := self.folder.digest(name)) != digest:
                reasons.append(f"{name} {verdict if found else 'is missing'}")
        if not reasons and not marked:
            return ["the folder's marker changed"]
        return reasons

    def _save(
        self, facts: Facts, digests: dict[str, str | None], fingerprints: dict[str, str | None]
    ) -> None:
        outputs = {f"{self.folder.path}/{name}": digest for name, digest in digests.items()}
        self.records.save(Record.of(self._recipe, facts, outputs, fingerprints, self.disk.stamps))
