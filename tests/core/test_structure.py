"""The rules that keep the package easy to read: which way imports point, and who knows what."""

import ast
import collections
import graphlib
from pathlib import Path

import numpy as np
import pytest

import augpad
from augpad.ops._op import Op, StillOp
from augpad.ops._pass import Pass
from augpad.steps._step import RandomStep

PACKAGE = Path(augpad.__file__).parent
FOLDERS = [
    *("support", "storage", "arrays", "expr", "batch", "cuda", "ops", "run", "steps", "padding"),
    *("transforms", "timm", "interop", "data", "tools"),
]


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
        ".__init__"
    )


PATHS = {module_name(path): path for path in PACKAGE.rglob("*.py")}
TREES = {name: ast.parse(path.read_bytes()) for name, path in PATHS.items()}


def imports_of(name, tree):
    """All of augpad's modules that it imports anywhere: in functions and for type checkers too."""
    package = name.split(".")[: None if name in PATHS and PATHS[name].stem == "__init__" else -1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from [alias.name for alias in node.names if alias.name in PATHS]
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            base = ".".join([*start, *filter(None, [node.module])])
            for alias in node.names:
                found = f"{base}.{alias.name}" if f"{base}.{alias.name}" in PATHS else base
                yield from [found] * (found in PATHS and found not in (name, "augpad"))


IMPORTS = {name: set(imports_of(name, tree)) for name, tree in TREES.items()}


def folder_of(name):
    return name.split(".")[1] if name.count(".") else None


def test_no_imports_form_a_circle():
    assert "augpad.run._segment" in IMPORTS["augpad.run._pipeline"]
    graphlib.TopologicalSorter(IMPORTS).prepare()


def test_a_circle_inside_a_function_would_be_noticed():
    late = ast.parse("def f():\n    from ._pipeline import Pipeline")
    imports = IMPORTS | {"augpad.run._segment": set(imports_of("augpad.run._segment", late))}
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports).prepare()


def test_a_folder_imports_only_from_those_before_it():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(FOLDERS)
    upward = [
        (name, other)
        for name, others in IMPORTS.items()
        for other in others
        if folder_of(name) in FOLDERS
        and folder_of(other) not in FOLDERS[: FOLDERS.index(folder_of(name)) + 1]
    ]
    assert upward == []


def test_only_the_back_ends_and_adapters_ask_whether_a_value_is_a_tensor():
    asking = {folder_of(name) for name, path in PATHS.items() if b"is_tensor(" in path.read_bytes()}
    assert asking == {"arrays", "interop"}


def test_no_two_classes_have_one_name():
    homes = collections.defaultdict(list)
    for name, tree in TREES.items():
        for node in tree.body if name != "augpad.nn" else ():  # which has a module for `Pad`
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(name)
    assert {name: own for name, own in homes.items() if len(own) > 1} == {}


@pytest.mark.parametrize("left_out", sorted(Op.__abstractmethods__))
def test_an_op_that_leaves_a_part_out_cannot_be_constructed(left_out):
    parts = dict.fromkeys(Op.__abstractmethods__, lambda self: ())
    type("Whole", (Op,), parts)()
    del parts[left_out]
    with pytest.raises(TypeError, match=left_out):
        type("Partial", (Op,), parts)()


def test_the_contracts_have_every_part():
    assert Op.__abstractmethods__ == {"effect", "lower", "moves", "mirrored", "inverse"}
    assert StillOp.__abstractmethods__ == {"effect", "lower"}
    assert Pass.__abstractmethods__ == {"run", "native_form", "is_local", "narrowed"}


def test_two_draws_with_one_label_are_refused():
    class Twice(RandomStep):
        def _describe(self, script):
            script.draw("shift", 3)
            script.draw("shift", 3)

    with pytest.raises(RuntimeError, match="two draws with the label 'shift'"):
        Twice()(np.zeros((4, 4)))
