"""One round of watch: rebuild what the changes affect, and remember what failed."""

import time
import traceback
from collections.abc import Iterable

from ...core.errors import UserError
from ...core.output import IN_USE
from ..console import complain
from ..engine.builder import Builder
from ..engine.disk import InputChangedError
from ..engine.facts import Facts, Question
from ..engine.outcome import Outcome
from ..engine.report import report
from ..project.project import Target
from .disk import WatchedDisk

_RETRY_AFTER = 1.0  # seconds; no event tells that another program has closed an output


class OtherTasks:
    """The user's own tasks, around ours. Under `bakein watch` there are none."""

    def notice(self, disk: WatchedDisk) -> None:
        """Mark as due the tasks whose files have changed."""

    def follow(self, tasks: Iterable[str]) -> None:
        """Mark as due the tasks that depend on these."""

    def undone(self) -> set[str]:
        """Return the tasks that have failed, or have yet to run."""
        return set()

    def run_due(self, disk: WatchedDisk, broken: set[str], before: Target | None = None) -> bool:
        """Run the due tasks, or only those that a target waits for. Return whether any ran."""
        return False


class Rounds:
    def __init__(self, targets: list[Target], others: OtherTasks, disk: WatchedDisk) -> None:
        self._builders = {target.task: Builder(target, disk) for target in targets}
        self._others, self._disk = others, disk
        self._facts: dict[str, Facts] = {}  # what each target read last, even if it then failed
        self._failed: set[str] = set()
        self._blocked: set[str] = set()  # those that failed because an output was in use
        self._unchecked = set(self._builders)
        self._changed = True  # since the last good round
        self.unfinished = False  # whether another round should follow without an event

    def run(self, suspects: set[Question] | None) -> bool:
        """Rebuild what depends on the suspect facts, or with None, check everything.

        Return True if every task is good, and something has changed since that was last so.
        """
        start, self.unfinished = time.perf_counter(), False
        sweep = suspects is None
        built: dict[str, Outcome] = {}
        reasons: list[str] = []
        broken: set[str] = set()  # failed, or waiting for an input or for another task
        self._others.notice(self._disk)
        for task, builder in self._builders.items():
            touched = not self._facts.get(task, {}).keys().isdisjoint(suspects or ())
            if touched or sweep:
                self._unchecked.add(task)
            if self._run_others(broken, builder.target) or built.keys() & builder.target.after:
                self._disk.invalidate()  # their events have yet to arrive
                self._unchecked.add(task)
            try:
                if (broken | self._others.undone()).intersection(builder.target.after):
                    broken.add(task)
                elif task in self._unchecked and (why := self._why(builder, touched, sweep)):
                    reasons += why
                    built[task] = self._build(builder)
            except InputChangedError:
                broken.add(task)
                self.unfinished = True
            broken |= self._failed & {task}
        if good := {task: outcome for task, outcome in built.items() if not outcome.error}:
            report(good, reasons, start)
        self._run_others(broken)
        complete = self._changed and not broken and not self._others.undone()
        self._changed &= not complete
        return complete

    def warm_up(self) -> None:
        for task in self._builders.keys() - self._unchecked - self._failed:
            self._builders[task].warm_up()

    def _why(self, builder: Builder, touched: bool, sweep: bool) -> list[str]:
        task = builder.target.task
        if sweep and task in self._blocked:
            reasons = ["an output was in use"]
        elif task in self._failed:  # trying again would only repeat the error
            reasons = self._disk.changes(self._facts[task]) or ["saved again"] * touched
        else:
            reasons = builder.why_stale()
            self._facts[task] = builder.facts()
        if not reasons:
            self._unchecked.discard(task)
        return reasons

    def _build(self, builder: Builder) -> Outcome:
        task = builder.target.task
        try:
            outcome = builder.attempt()
        except InputChangedError:
            raise
        except Exception:
            outcome = Outcome({}, UserError(f"a bug in bakein:\n{traceback.format_exc()}"))
        was_blocked = task in self._blocked
        self._blocked.discard(task)
        if outcome.error and outcome.error.cause == IN_USE:
            self._blocked.add(task)
            self._disk.sweep_within(_RETRY_AFTER)
        if outcome.error:
            if not (was_blocked and task in self._blocked):
                complain(str(outcome.error))
            self._failed.add(task)
        else:
            self._failed.discard(task)
            self._others.follow([task])
        # It stays unchecked: a child process may have read files that we do not watch yet.
        self._facts[task] = outcome.facts or self._disk.cached_facts()  # a crash tells us nothing
        self._changed |= bool(outcome.written or outcome.removed)
        self.unfinished = True
        return outcome

    def _run_others(self, broken: set[str], before: Target | None = None) -> bool:
        ran = self._others.run_due(self._disk, broken, before)
        self._changed |= ran
        return ran
