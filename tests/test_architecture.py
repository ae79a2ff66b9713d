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


def test_only_the_adapter_imports_doit_and_it_uses_nothing_private():
    users = {module for module, names in imports_by_module().items() if "doit" in roots(names)}
    assert users and all(module.startswith("bakein.tasks.doit.") for module in users)
    for path in (REPO / "tasks/doit").glob("*.py"):
        attributes = [n for n in ast.walk(ast.parse(path.read_bytes())) if type(n) is ast.Attribute]
        private = [n for n in attributes if n.attr.startswith("_") and not n.attr.endswith("__")]
        assert {ast.unparse(node.value) for node in private} <= {"self", "job.target"}


def roots(names):
    return {name.partition(".")[0] for name in names}


def test_no_two_folders_import_each_other():
    graph, edges = imports_by_module(), {}

    def folder(module):
        parts = module.split(".")[1:3]
        return "/".join(parts) if len(parts) == 2 and REPO.joinpath(*parts).is_dir() else None

    for module in filter(folder, graph):
        used = {folder(name) for name in graph[module] & graph.keys()}
        edges.setdefault(folder(module), set()).update(used - {None, folder(module)})
    assert "core/tensors" in edges["core/models"]
    assert set(TopologicalSorter(edges).static_order()) >= edges.keys()


def test_tasks_has_few_loose_modules():
    assert len(list((REPO / "tasks").glob("*.py"))) <= 5


def test_there_is_no_import_cycle_even_through_a_late_import():
    graph = imports_by_module()
    ours = {module: names & graph.keys() - {module} for module, names in graph.items()}
    assert set(TopologicalSorter(ours).static_order()) == set(graph)
