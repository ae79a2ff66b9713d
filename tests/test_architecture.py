"""The rules of docs/architecture.md that a program can check."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from support import REPO


def imports_by_module():
    paths = [path for package in ("core", "tasks") for path in (REPO / package).rglob("*.py")]
    graph = {}
    for path in paths:
        *package, stem = ("bakein", *path.relative_to(REPO).with_suffix("").parts)
        names = graph[".".join(package + [stem] * (stem != "__init__"))] = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), ".".join(package))
                names.update([base], (f"{base}.{alias.name}" for alias in node.names))
    return graph


def test_core_knows_nothing_of_tasks_doit_or_watchdog():
    graph = imports_by_module()
    used = set().union(*(names for module, names in graph.items() if ".core" in module))
    assert "numpy" in used
    assert [name for name in used if name.startswith(("bakein.tasks", "doit", "watchdog"))] == []


def test_there_is_no_import_cycle_even_through_a_late_import():
    graph = imports_by_module()
    ours = {module: names & graph.keys() - {module} for module, names in graph.items()}
    assert set(TopologicalSorter(ours).static_order()) == set(graph)
