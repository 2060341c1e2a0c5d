"""Runs the Python examples of a page of the manual."""

import os
import re
from pathlib import Path


def run_examples(page, folder):
    text, before = (Path(__file__).parents[3] / page).read_text(), Path.cwd()
    os.chdir(folder)
    try:
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), {})
    finally:
        os.chdir(before)
    assert any(folder.glob("wh/*.db/*/snapshot/snapshot-*"))
