import tomllib
from pathlib import Path


def test_make_oldest_pins_every_dependency_at_its_lower_bound():
    text = (Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8")
    settings = tomllib.loads(text)
    project, oldest = settings["project"], settings["dependency-groups"]["oldest"]
    for requirements in project["dependencies"], *project["optional-dependencies"].values():
        for requirement in requirements:
            pin = requirement.replace(">=", "==")
            assert pin in oldest or f"{pin}.0" in oldest
