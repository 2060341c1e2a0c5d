"""The recipes, and the pages whose examples no other test runs."""

import re

import pytest
from manual import ROOT, run_text

import rowsmith

DOCS = ROOT / "docs"
RECIPES = (DOCS / "recipes.md").read_text().split("\n## ")[1:]
PAGES = {recipe.partition("\n")[0]: recipe for recipe in RECIPES}
for name in ("tutorial", "cli", "expressions", "options", "fallback-branches", "verify"):
    PAGES[name] = (DOCS / f"{name}.md").read_text()


@pytest.mark.parametrize("title", PAGES)
def test_it_runs_as_it_is_written(title, tmp_path):
    run_text(PAGES[title], tmp_path)
    for schemas in tmp_path.glob("wh/*.db/*/schema"):
        assert rowsmith.open(schemas.parent).verify() == []


@pytest.mark.parametrize(
    "page",
    [
        "```python\nprint(1)\n```\n\n```text\n2\n```\n",
        "```console\n$ echo 1\n2\n```\n",
        "```console\n$ echo 1; false\n1\n```\n",
    ],
)
def test_an_example_that_does_not_do_what_it_shows_fails(page, tmp_path):
    with pytest.raises(AssertionError, match=r"print\(1\)|echo 1"):
        run_text(page, tmp_path)


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
