"""Tables, scans and results as text for a terminal and as HTML for a notebook."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

PREVIEW_ROWS = 10
_WIDEST_CELL = 40
_MOST_COLUMNS = 20
_MOST_ELEMENTS = 8


@dataclasses.dataclass(frozen=True)
class Summary:
    """A title over a grid. All of it is plain text, which neither form interprets."""

    title: str
    header: Sequence[Sequence[str]] = ()
    rows: Sequence[Sequence[str]] = ()
    note: str = ""

    def text(self) -> str:
        grid = [[_printable(cell) for cell in row] for row in [*self.header, *self.rows]]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        if self.header:
            grid.insert(len(self.header), ["-" * width for width in widths])
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]
        notes = [_printable(self.note)] if self.note else []
        return "\n".join([_printable(self.title), *lines, *notes])

    def html(self) -> str:
        def lines(tag: str, rows: Sequence[Sequence[str]]) -> str:
            cells = ("".join(f"<{tag}>{_escaped(cell)}</{tag}>" for cell in row) for row in rows)
            return "".join(f"<tr>{row}</tr>" for row in cells)

        note = f"<p>{_escaped(self.note)}</p>" if self.note else ""
        # The classes keep MathJax from taking text between dollar signs for a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_escaped(self.title)}</b></p>'
            f"<table><thead>{lines('th', self.header)}</thead>"
            f"<tbody>{lines('td', self.rows)}</tbody></table>{note}</div>"
        )


class Shown:
    """Gives `print`, IPython and notebooks the `_summary` of an object."""

    def _summary(self) -> Summary:
        raise NotImplementedError

    def __str__(self) -> str:
        return self._summary().text()

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return self._summary().html()


def preview(title: str, rows: pa.Table) -> Summary:
    """The first of `rows`, under their columns' names and types."""
    shown = rows.slice(0, PREVIEW_ROWS).select(range(min(rows.num_columns, _MOST_COLUMNS)))
    types = [_shortened(str(of)) for of in shown.schema.types]
    cells = [[_shortened(_spelled(value)) for value in column] for column in shown.columns]
    note = counted(shown.num_rows, "row")
    if rows.num_rows > PREVIEW_ROWS:
        note = f"The first {note}"
    if shown.num_columns < rows.num_columns:
        note += f", and {shown.num_columns} of {rows.num_columns} columns"
    return Summary(title, [shown.column_names, types], list(zip(*cells, strict=True)), note)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _spelled(value: pa.Scalar) -> str:
    if not value.is_valid:
        return "null"
    if isinstance(value, pa.ListScalar):
        elements = [_spelled(element) for element in value.values[:_MOST_ELEMENTS]]
        return f"[{', '.join(elements)}{', …' if len(value) > _MOST_ELEMENTS else ''}]"
    if isinstance(value, pa.StructScalar):
        return "{" + ", ".join(f"{name}: {_spelled(part)}" for name, part in value.items()) + "}"
    if pa.types.is_binary(value.type):
        return str(value.as_buffer()[:_WIDEST_CELL].to_pybytes().hex())
    # Arrow spells every date, and a float with just the digits that it has.
    return str(value.cast(pa.string()).as_py())


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…"


def _printable(text: str) -> str:
    """`text` with control characters spelled out, so that data cannot steer a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _escaped(text: str) -> str:
    return html.escape(_printable(text))
