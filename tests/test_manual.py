"""The manual is complete: it shows every step, and explains every parameter."""

import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import augpad

ROOT = Path(__file__).parents[1]


def public_objects():
    """Functions, classes, and the methods and properties that the classes add, by name."""
    modules = augpad, augpad.timm, augpad.compat, augpad.nn
    found = {name: getattr(module, name) for module in modules for name in module.__all__}
    found |= {"nn.Pad": found["Pad"], "Pad": augpad.Pad}
    found["Plan"] = type(augpad.Pad(1).sample(np.zeros((2, 2))))
    del found["compat"]
    for name, cls in list(found.items()):
        for key, member in vars(cls).items() if inspect.isclass(cls) else ():
            is_new = not any(key in vars(base) for base in cls.__mro__[1:])
            is_code = inspect.isfunction(member) or isinstance(member, property)
            if is_new and is_code and (key[0] != "_" or key == "__call__"):
                found[f"{name}.{key}"] = member
    return found


PUBLIC = public_objects()
TAKE_NO_ARGUMENTS = ("AugpadWarning", "Plan")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_lists_each_parameter_and_has_an_example(name):
    text = inspect.cleandoc(PUBLIC[name].__doc__)
    assert ">>> " in text
    if name not in TAKE_NO_ARGUMENTS and not isinstance(PUBLIC[name], property):
        section = text.partition("\nArgs:\n")[2].partition("\n\n")[0]
        listed = re.findall(r"^    \**(\w+): ", section, re.M)
        assert listed == [p for p in inspect.signature(PUBLIC[name]).parameters if p != "self"]


def test_the_gallery_shows_every_step():
    gallery = runpy.run_path(ROOT / "docs" / "site" / "gallery.py")
    shown = [gallery["name_of"](code) for codes in gallery["STEPS"].values() for code in codes]
    classes = [name for name in augpad.__all__ if inspect.isclass(getattr(augpad, name))]
    steps = [name for name in classes if issubclass(getattr(augpad, name), augpad.Transform)]
    assert sorted([*shown, "Transform"]) == steps


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text("utf-8")))
    pages = [*ROOT.glob("docs/**/*.md"), *ROOT.glob("notebooks/*.ipynb")]
    assert {page.relative_to(ROOT).as_posix() for page in pages} - linked == set()
