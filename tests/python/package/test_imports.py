"""The package imports its names only when one is used."""

import subprocess
import sys

EACH_MODULE_FIRST = """
import importlib, pkgutil, sys, rowsmith
names = [each.name for each in pkgutil.iter_modules(rowsmith.__path__, "rowsmith.")]
names += ["rowsmith.write.table_write", "rowsmith.catalog.catalog_factory"]
for name in names:
    if "._" not in name and name != "rowsmith.ray":
        for loaded in [each for each in sys.modules if each.startswith("rowsmith")]:
            if loaded != "rowsmith._native":
                del sys.modules[loaded]
        importlib.import_module(name)
        package = sys.modules["rowsmith"]
        assert callable(package.write) and package.errors.RowsmithError is package.RowsmithError
"""


def test_the_command_starts_without_pyarrow():
    command = [sys.executable, "-X", "importtime", "-m", "rowsmith", "--version"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "rowsmith._native" in imported and "pyarrow" not in imported


def test_any_public_module_can_be_imported_first():
    subprocess.run([sys.executable, "-c", EACH_MODULE_FIRST], check=True)
