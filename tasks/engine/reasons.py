"""Says in words which facts no longer hold."""

from collections.abc import Iterable, Iterator
from typing import Any

from .disk import Disk, Facts


def broken_facts(facts: Facts, disk: Disk) -> list[str]:
    known = disk.known.get
    # `known` may lack the question; only then is the disk asked.
    doubtful = [question for question, was in facts.items() if known(question, ...) != was]
    reasons = (why for q in doubtful for why in _describe(q, facts[q], disk.answer(q)))
    return list(dict.fromkeys(reasons))


def brief(items: Iterable[str], shown: int = 3) -> str:
    items = list(items)
    rest = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(items[:shown]) + rest


def _describe(question: str, was: Any, now: Any) -> Iterator[str]:
    topic, _, subject = question.partition(":")
    if was == now:
        return
    if topic == "key":
        yield "the key changed" if now else "the key is gone"
    elif topic == "glob" and was is not None and now is not None:
        yield from (f"{path} is new" for path in sorted(set(now) - set(was)))
        yield from (f"{path} is gone" for path in sorted(set(was) - set(now)))
    else:
        yield f"{subject} {'is gone' if now is None else 'is new' if was is None else 'changed'}"
