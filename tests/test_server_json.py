"""The project's listing for the MCP Registry says what the project is."""

import json
import tomllib
from pathlib import Path

import pytest

from wirebook import __version__
from wirebook.cli import build_parser
from wirebook.lab.shipping import listing_problems

ROOT = Path(__file__).parents[1]
LISTING = json.loads((ROOT / "server.json").read_text(encoding="utf-8"))
(PACKAGE,) = LISTING["packages"]


def test_it_is_well_formed_and_in_step_with_the_version():
    assert listing_problems(LISTING) == []
    assert LISTING["version"] == PACKAGE["version"] == __version__


def test_it_names_our_command_with_arguments_that_it_takes():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert PACKAGE["identifier"] == project["name"] and project["name"] in project["scripts"]
    words = [argument.get("value", "servers.json") for argument in PACKAGE["packageArguments"]]
    assert str(build_parser(words[0]).parse_args(words).config) == "servers.json"


@pytest.mark.parametrize(
    "change",
    [
        {"name": "wirebook"},
        {"description": "x" * 101},
        *({"version": version} for version in ("latest", "^1.2", "1.x", "1.*", "1 - 2", ">=1", "")),
        {"packages": [PACKAGE | {"transport": {"type": "http"}}]},
    ],
)
def test_a_fault_in_a_listing_is_found_and_placed(change):
    (problem,) = listing_problems(LISTING | change)
    assert problem.startswith(next(iter(change)))
