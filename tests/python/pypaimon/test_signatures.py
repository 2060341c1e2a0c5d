"""Every class that we offer under one of PyPaimon's names has PyPaimon's signatures."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import rowsmith

PAGE = (Path(__file__).parents[3] / "docs/migrating.md").read_text()

# These have only what the page says that they have.
PARTIAL = {"ConfigOption", "CoreOptions", "FileIO", "Options"}


def listed_as_absent():
    """The methods of each class in the page's table of them."""
    table = PAGE.partition("### Methods")[2].partition("\n#")[0]
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", table, re.M)
    return {name: set(re.findall(r"`(\w+)`", methods)) for name, methods in rows}


def shared_classes():
    for module in pkgutil.walk_packages(rowsmith.__path__, "rowsmith."):
        if "._" in module.name or module.name == "rowsmith.errors":
            continue
        theirs = importlib.import_module(module.name.replace("rowsmith", "pypaimon"))
        for name, ours in vars(importlib.import_module(module.name)).items():
            if inspect.isclass(ours) and ours.__module__ == module.name and hasattr(theirs, name):
                yield ours, getattr(theirs, name)


def methods(of):
    routines = inspect.getmembers(of, inspect.isroutine)
    return {name: each for name, each in routines if name == "__init__" or not name.startswith("_")}


def parameters(method):
    """Names, kinds and defaults. A parameter with a leading underscore is private."""
    every = inspect.signature(method).parameters.values()
    return [
        (each.name, each.kind, str(each.default)) for each in every if not each.name.startswith("_")
    ]


def differ(ours, theirs):
    return inspect.isfunction(theirs) and parameters(ours) != parameters(theirs)


def test_signatures_are_pypaimons_apart_from_the_listed_methods():
    classes = list(shared_classes())
    assert len(classes) > 40
    absent = listed_as_absent()
    differences, listed = {}, {}
    for ours, theirs in classes:
        have, name = methods(ours), ours.__name__
        differences[name] = {
            method
            for method, wanted in methods(theirs).items()
            if (method not in have and name not in PARTIAL)
            or (method in have and differ(have[method], wanted))
        }
        listed[name] = set().union(*(absent.get(base.__name__, ()) for base in ours.__mro__))
        # A listed method is absent, not a stub. Only a constructor may be there and differ.
        assert listed[name] & have.keys() <= {"__init__"}, name
    assert {name: found for name, found in differences.items() if found != listed[name]} == {}
    assert absent.keys() <= differences.keys()


def test_the_page_names_each_export_that_is_absent():
    for package in ["", ".ray", ".data"]:
        ours, theirs = (
            importlib.import_module(name + package) for name in ["rowsmith", "pypaimon"]
        )
        assert [n for n in theirs.__all__ if n not in ours.__all__ and f"`{n}`" not in PAGE] == []


def test_the_ray_functions_have_pypaimons_signatures():
    ours, theirs = map(importlib.import_module, ["rowsmith.ray", "pypaimon.ray"])
    shared = [name for name in ours.__all__ if name in theirs.__all__ and name.islower()]
    assert len(shared) == 10
    for name in set(shared) - {"lit", "source_col", "target_col"}:
        assert parameters(getattr(ours, name)) == parameters(getattr(theirs, name)), name
