"""A recipe is all that decides a target's outputs, apart from its inputs."""

import os
from functools import cache

from ... import core, templates
from ...core.digests import digest, hasher
from ..project.project import Target

Recipe = dict[str, str]


def recipe_of(target: Target) -> Recipe:
    options = {key: digest(ascii(value).encode()) for key, value in vars(target.options).items()}
    return {"bakein": code_digest(), "kind": target.kind, **options}


def recipe_changes(old: Recipe, new: Recipe) -> list[str]:
    if old.get("bakein") != new["bakein"]:
        return ["bakein changed"]
    return [f"`{key}` changed" for key in new | old if new.get(key) != old.get(key)]


@cache
def code_digest() -> str:
    """Digest our code and templates. The version number would miss an upgrade from git."""
    running = hasher()
    tasks = os.path.dirname(os.path.dirname(__file__))
    for package in (core.__path__[0], tasks, templates.__path__[0]):
        for folder, subfolders, names in os.walk(package):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
            for name in sorted(names):
                with open(f"{folder}/{name}", "rb", buffering=0) as file:
                    running.update(file.readall())
    return running.hexdigest()
