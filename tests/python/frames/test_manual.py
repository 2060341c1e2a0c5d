"""The tutorial and the recipes, with their Python and their commands."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import rowsmith

DOCS = Path(__file__).parents[3] / "docs"
RECIPES = (DOCS / "recipes.md").read_text().split("\n## ")[1:]
PAGES = {recipe.partition("\n")[0]: recipe for recipe in RECIPES}
PAGES |= {name: (DOCS / f"{name}.md").read_text() for name in ("tutorial", "expressions")}


@pytest.mark.parametrize("title", PAGES)
def test_it_runs_as_it_is_written(title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", PAGES[title], re.S):
        if language == "python":
            exec(code, names)
            continue
        for line in re.findall(r"^rowsmith .*", code, re.M):
            subprocess.run([sys.executable, "-m", *shlex.split(line)], check=True)
    tables = [schemas.parent for schemas in tmp_path.glob("wh/*.db/*/schema")]
    assert tables and all(rowsmith.open(table).verify() == [] for table in tables)
