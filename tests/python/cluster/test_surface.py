"""The public Python names and command-line flags, against `tests/surface`.

`ROWSMITH_BLESS=1` rewrites the listings. They are here because they need Ray imported.
"""

import dataclasses
import enum
import importlib
import inspect
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import rowsmith


def assert_listed(name, lines):
    listing = Path(__file__).parents[2] / f"surface/{name}.txt"
    if "ROWSMITH_BLESS" in os.environ:
        listing.write_text("".join(f"{line}\n" for line in sorted(set(lines))))
    assert set(lines) == set(listing.read_text().splitlines())


def parameters(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare))


def members(of):
    if issubclass(of, enum.Enum):
        yield from (f".{name}" for name in of.__members__)
    if dataclasses.is_dataclass(of):
        yield from (f".{each.name}" for each in dataclasses.fields(of) if each.name[0] != "_")
    for base in filter(lambda base: base.__module__.startswith("rowsmith"), of.__mro__):
        for name in vars(base):
            value = getattr(of, name) if name[0] != "_" or name == "__init__" else None
            if inspect.isfunction(value) or inspect.ismethod(value):
                yield f".{name}{parameters(value)}"
            elif isinstance(value, property):
                yield f".{name}"


def names_of(module):
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    for name in getattr(module, "__all__", [name for name in own if name[0] != "_"]):
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        yield path + (parameters(value) if inspect.isfunction(value) else "")
        if inspect.isclass(value):
            yield from (path + member for member in members(value))


def test_python_names(ray):
    found = [each.name for each in pkgutil.walk_packages(rowsmith.__path__, "rowsmith.")]
    public = [importlib.import_module(name) for name in found if "._" not in name]
    lines = [line for module in [rowsmith, *public] for line in names_of(module)]
    assert_listed("python", [*lines, f"rowsmith.write{parameters(rowsmith._table.write)}"])


def test_command_line_flags():
    def help_of(*verb):
        return subprocess.check_output([sys.executable, "-m", "rowsmith", *verb, "-h"], text=True)

    verbs = re.findall(r"^  (?!help)([a-z]+) ", help_of(), re.M)
    arguments = r"^ +(?:-\w, )?(--[\w-]+(?: <\S+>)?|[<\[][A-Z]+[>\]]\.*)"
    lines = [f"{verb} {a}" for verb in verbs for a in re.findall(arguments, help_of(verb), re.M)]
    assert_listed("cli", lines)
