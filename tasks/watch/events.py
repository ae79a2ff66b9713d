"""File-system events from watchdog, gathered into bursts. They are hints; digests decide."""

import os
import sys
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch

from ..console import complain

EVERYTHING = ""  # in place of a path: anything may have changed

_SILENCE = 0.002  # ends a burst
_SILENCE_AFTER_DELETE = 0.05  # git and some editors delete a file, then write it anew
_MAX_BURST = 0.1
_BATCH = 0.03  # how long watchdog gathers events on Windows
WRITER_PATIENCE = 0.5  # a file that stays open counts as complete after this long without a write
# Only inotify reports a file's closing. Elsewhere every save waits out the hold, so it is short.
_HOLD = WRITER_PATIENCE if sys.platform == "linux" else 0.1

_WANTED: list[type[events.FileSystemEvent]] = [
    events.FileClosedEvent,
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirDeletedEvent,
    events.DirMovedEvent,
    events.EventsLostEvent,
]


class Events(events.FileSystemEventHandler):
    """Watches single folders, not trees: a checkout's .git and build folders are large and busy."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[tuple[str, bool] | None] = SimpleQueue()  # (path, is it gone)
        self._held: dict[str, float] = {}  # files that are being written, and until when we wait
        self._watches: dict[str, tuple[int, ObservedWatch | None]] = {}  # by folder, with its inode
        self._observer = _prompt_observer()
        self._observer.start()

    def close(self) -> None:
        self._observer.stop()

    def cover(self, folder: str) -> bool:
        """Watch a folder, or the new one that has its name. True if it was not watched before."""
        with suppress(OSError):
            inode = os.stat(folder).st_ino
            if self._watches.get(folder, (None,))[0] != inode:
                self._drop(folder)
                self._watches[folder] = (inode, self._schedule(folder))
                return True
        return False

    def is_being_written(self, path: str) -> bool:
        return path in self._held

    def wait(self, timeout: float) -> set[str]:
        """The paths of the next burst; none if the time is up first."""
        now = time.monotonic()
        timeout = min([timeout, *(until - now for until in list(self._held.values()))])
        burst: dict[str, bool] = {}
        with suppress(Empty):
            item = self._queue.get(timeout=max(timeout, 0))
            end = time.monotonic() + _MAX_BURST
            while True:
                burst.update([item] if item else [])
                if time.monotonic() > end:
                    break
                gone = item is not None and item[1]
                item = self._queue.get(timeout=_SILENCE_AFTER_DELETE if gone else _SILENCE)
        for path, until in list(self._held.items()):
            if until <= time.monotonic():
                self._held.pop(path, None)
                burst[path] = False
        for path in burst.keys() & self._watches.keys():  # inode numbers are reused
            self._drop(path)
            burst[EVERYTHING] = False
        return set(burst)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.src_path)
        if event.is_directory or isinstance(event, events.EventsLostEvent):
            self._queue.put((EVERYTHING, False))
        elif isinstance(event, events.FileModifiedEvent) or _is_new_and_empty(event):
            first = path not in self._held
            self._held[path] = time.monotonic() + _HOLD
            if first:
                self._queue.put(None)  # so that `wait` learns when the hold ends
            return
        self._held.pop(path, None)
        self._queue.put((path, isinstance(event, events.FileDeletedEvent)))
        if event.dest_path:
            self._queue.put((os.fsdecode(event.dest_path), False))

    def _schedule(self, folder: str) -> ObservedWatch | None:
        try:
            return self._observer.schedule(self, folder, event_filter=_WANTED)
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                complain(f"{folder}: {error.strerror}; polling it instead", "warning")
            return None

    def _drop(self, folder: str) -> None:
        if watch := self._watches.pop(folder, (0, None))[1]:
            with suppress(KeyError, OSError):
                self._observer.unschedule(watch)


class Polling(Events):
    """For network and container mounts, which send no events."""

    def cover(self, folder: str) -> bool:
        return False

    def is_being_written(self, path: str) -> bool:
        with suppress(OSError):
            return abs(time.time() - os.stat(path).st_mtime) < WRITER_PATIENCE
        return False


def _is_new_and_empty(event: events.FileSystemEvent) -> bool:
    with suppress(OSError):
        return isinstance(event, events.FileCreatedEvent) and not os.path.getsize(event.src_path)
    return False


def _prompt_observer() -> BaseObserver:
    """Return an observer without watchdog's usual delays."""
    if sys.platform == "win32":
        from watchdog.observers import read_directory_changes, winapi

        # By default it gathers events for a second, and reports our own reads as changes.
        changes = winapi.WATCHDOG_FILE_NOTIFY_FLAGS & ~winapi.FILE_NOTIFY_CHANGE_LAST_ACCESS
        return read_directory_changes.WindowsApiObserver(timeout=_BATCH, notify_filter=changes)
    if sys.platform == "linux":  # internal to watchdog, whose version we therefore bound
        from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

        InotifyMoveEventGrouper.delay = 0  # or it stalls for 500 ms to pair a move's two halves
    return Observer()
