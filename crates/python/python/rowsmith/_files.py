"""Files as the data of a change."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from rowsmith import _native

Path: TypeAlias = str | os.PathLike[str]


class Files:
    """Files and how to read them, from `read_files`. The change that takes them reads them."""

    _paths: list[str]
    _settings: dict[str, Any]
    _checked: _native.Files

    @classmethod
    def _of(cls, paths: list[str], settings: dict[str, Any]) -> Files:
        files = cls()
        files._paths = paths
        files._settings = settings
        files._checked = _native.Files(paths, settings)
        return files

    def __repr__(self) -> str:
        return f"rowsmith.Files({self._paths!r})"

    def __reduce__(self) -> tuple[object, ...]:
        return Files._of, (self._paths, self._settings)


def read_files(
    paths: Path | Iterable[Path],
    *,
    delimiter: str | None = None,
    quoting: bool | None = None,
    header_line: int | None = None,
    footer_lines: int | None = None,
    null: str | Iterable[str] = (),
    date_order: Literal["dmy", "mdy"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    types: Mapping[str, str | pa.DataType] | None = None,
    folder_columns: bool = True,
    encoding: str | None = None,
    ignore_surplus: bool = False,
    sheet: str | None = None,
) -> Files:
    """Parquet, ORC, Arrow IPC, CSV, TSV, JSON or xlsx files, as the data of any change.

    A path may be a folder or a pattern, and a URL on a store that the table's options reach. Text
    is read in the types of the table's columns, and `types` gives those of new ones. What is `None`
    is detected, and a file that could be read in two ways is refused with the argument that settles
    it. `null` names texts that mean null, and `folder_columns` whether a folder named like
    `site=north` gives its files a column. `ignore_surplus` leaves out the columns that the table
    lacks. `sheet` names the sheet of a workbook that has several.
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    settings = {
        "delimiter": delimiter,
        "quoting": quoting,
        "header_line": header_line,
        "footer_lines": footer_lines,
        "null": [null] if isinstance(null, str) else list(null),
        "date_order": date_order,
        "decimal": decimal,
        "types": [_typed(name, of) for name, of in (types or {}).items()],
        "folder_columns": folder_columns,
        "encoding": encoding,
        "sheet": sheet,
        "ignore_surplus": ignore_surplus,
    }
    return Files._of([os.fspath(path) for path in listed], settings)


def named_by(data: object) -> _native.Files | None:
    """The files that `data` stands for, if it is `Files`, a path or a list of paths."""
    if isinstance(data, Files):
        return data._checked
    paths: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return read_files(paths)._checked
    return None


def _typed(name: str, of: str | pa.DataType) -> tuple[str, Any]:
    if isinstance(of, str):
        return name, of
    return name, _native.columns_for(pa.schema([(name, of)]))[0]["type"]
