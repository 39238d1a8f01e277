"""What MkDocs needs beyond the pages in docs/, whose links also work in a plain checkout.

The README is the home page. The notebooks, and the scripts that a page links to, become pages.
The gallery and the API reference take the place of the mark in their pages.
"""

import base64
import json
import posixpath
import re
from pathlib import Path

import gallery
from mkdocs.structure.files import File

import augpad

ROOT = Path(__file__).parents[2]
AT_THE_ROOT = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
MARK = re.compile(r"\*`make docs` builds the rest of this page.*\*")
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")
_NAMES = [name for name in augpad.__all__ if callable(getattr(augpad, name))]
_PLAN = "augpad.run._plan.Plan"
_OPTIONS = {_PLAN: "    options: {merge_init_into_class: false}\n"}  # only `sample` makes one
_OPTIONS |= {  # these are not in `augpad` itself, so their headings name the module
    f"{module.__name__}.{name}": "    options: {show_root_full_path: true}\n"
    for module in (augpad.compat, augpad.nn, augpad.timm)
    for name in module.__all__
}


def on_files(files, config):
    def add(path, content):
        if old := files.get_file_from_path(path):
            files.remove(old)
        files.append(File.generated(config, path, content=content))

    generated, pictures = gallery.page_and_pictures()
    generated = {"gallery.md": generated, **_reference()}
    pages = {f"docs/{page.src_uri}": page.content_string for page in files.documentation_pages()}
    pages |= {name: (ROOT / name).read_text("utf-8") for name in AT_THE_ROOT}
    for notebook in ROOT.glob("notebooks/*.ipynb"):
        pages[f"notebooks/{notebook.name}"] = _notebook(notebook, pictures)
    for source, text in pages.items():
        text, scripts = _with_site_links(source, text)
        if rest := generated.get(_on_site(source)):
            text = MARK.split(text)[0] + rest
        add(_on_site(source), text)
        for script in scripts:
            code = (ROOT / script).read_text("utf-8")
            add(_on_site(script), f"# `{script}`\n\n````python\n{code}````\n")
    for path, data in pictures.items():
        add(path, data)
    return files


def _on_site(path):
    """Where a file of the repository is on the site."""
    if path in AT_THE_ROOT:
        return AT_THE_ROOT[path]
    return path.removeprefix("docs/").replace(".ipynb", ".md") + ".md" * path.endswith(".py")


def _with_site_links(source, text):
    """The text with its links turned to the site's pages, and the scripts among their targets."""
    scripts = []

    def turned(link):
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), link[0]))
        if target.endswith(".py"):
            scripts.append(target)
        return posixpath.relpath(_on_site(target), posixpath.dirname(_on_site(source)) or ".")

    parts = text.split("```")  # every other one is code
    parts[::2] = [LINK.sub(turned, part) for part in parts[::2]]
    return "```".join(parts), scripts


def _notebook(path, pictures):
    """Its cells and stored outputs as Markdown. Its pictures are added to `pictures`."""
    blocks = []
    for cell in json.loads(path.read_bytes())["cells"]:
        source = "".join(cell["source"])
        blocks.append(f"```python\n{source}\n```" if cell["cell_type"] == "code" else source)
        for output in cell.get("outputs", []):
            data = output.get("data", {"text/plain": output.get("text", "")})
            kind = next((kind for kind in ("jpeg", "png") if f"image/{kind}" in data), None)
            if kind:
                name = f"{path.stem}-{len(blocks)}.{kind}"
                pictures[f"notebooks/{name}"] = base64.b64decode("".join(data[f"image/{kind}"]))
                blocks.append(f"![The cell's output]({name})")
            else:
                printed = "".join(data["text/plain"]).rstrip()
                blocks.append(f"```{{.text .output}}\n{printed}\n```")
    return "\n\n".join(blocks)


def _reference():
    """The Markdown of each page of the API reference. Every public name is on one of them."""

    def names_from(folder):
        return [f"augpad.{name}" for name in _NAMES if folder in getattr(augpad, name).__module__]

    def section(heading, identifiers):
        entries = [f"::: {each}\n{_OPTIONS.get(each, '')}\n" for each in identifiers]
        return "".join([f"## {heading}\n\n", *entries])

    steps = {
        heading: [f"augpad.{gallery.name_of(code)}" for code in codes]
        for heading, codes in gallery.STEPS.items()
    }
    pages = {
        "steps": {
            "What all steps share": ["augpad.Transform", _PLAN],
            **steps,
            "timm's recipes": [f"augpad.timm.{name}" for name in augpad.timm.__all__],
        },
        "data": {"Loading": names_from("data.")},
        "functions": {
            "Padding and cropping arrays": sorted(names_from("padding.")),
            "Other libraries' pad functions": [f"augpad.compat.{n}" for n in augpad.compat.__all__],
            "torch modules": [f"augpad.nn.{name}" for name in augpad.nn.__all__],
            "Settings and warnings": names_from("arrays.") + names_from("support."),
        },
    }
    listed = {each for page in pages.values() for section in page.values() for each in section}
    rest = [f"augpad.{name}" for name in _NAMES if f"augpad.{name}" not in listed]
    pages["functions"] = {"Working with transforms": rest, **pages["functions"]}
    return {
        f"reference/{name}.md": "".join(section(*each) for each in page.items())
        for name, page in pages.items()
    }
