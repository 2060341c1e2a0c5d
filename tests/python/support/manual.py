"""Runs the examples of the manual, and holds them to the output that it shows.

A `python` block runs, and must print the `text` block that comes right after it, if there is one.
In a `console` block, each line after `$` runs in a shell, and must print the lines below it, if
there are any. In output, `…` stands for any text. Other blocks do not run.
"""

import contextlib
import doctest
import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]
_EXAMPLE = re.compile(r"```(python|console)\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.S)
_COMMAND = f'rowsmith() {{ {shlex.quote(sys.executable)} -m rowsmith "$@"; }}'


def run_examples(page, folder):
    run_text((ROOT / page).read_text(), folder)


def run_text(text, folder):
    before = Path.cwd()
    names = {}
    os.chdir(folder)
    try:
        for language, code, shown in _EXAMPLE.findall(text):
            if language == "python":
                _run_python(code, names, shown)
            else:
                _run_commands(code)
    finally:
        os.chdir(before)
    assert any(folder.glob("wh/*.db/*/snapshot/snapshot-*"))


def _run_python(code, names, shown):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    _check(code, printed.getvalue(), shown)


def _run_commands(transcript):
    for step in re.split(r"^\$ ", transcript, flags=re.M)[1:]:
        command, _, shown = step.partition("\n")
        done = subprocess.run(
            ["sh", "-c", f"{_COMMAND}\n{command}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        has_failed = done.returncode != 0
        assert has_failed == shown.startswith("error:"), f"{command}\n{done.stdout}"
        _check(command, done.stdout, shown)


def _check(example, printed, shown):
    if shown:
        pattern = re.sub("… *", "...", shown)
        agrees = doctest.OutputChecker().check_output(pattern, printed, doctest.ELLIPSIS)
        assert agrees, f"{example}\nprinted:\n{printed}\nThe manual shows:\n{shown}"
