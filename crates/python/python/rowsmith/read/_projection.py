"""Fields inside ROW columns, as columns of their own."""

from __future__ import annotations

import copy
import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from rowsmith._convert import Source
from rowsmith.errors import InvalidInputError
from rowsmith.schema.data_types import DataField, RowType


class Projection:
    """A name such as `info.age` gives a column `info_age`. A column's own name counts first."""

    def __init__(self, names: Sequence[str], columns: Sequence[DataField]) -> None:
        known = {column.name: column for column in columns}
        self._paths = [[name] if name in known else name.split(".") for name in names]
        self.fields: list[DataField] = []
        labels = set()
        repeats = itertools.count()
        for path in self._paths:
            label = "_".join(path)
            while label in labels:
                label = f"{'_'.join(path)}__{next(repeats)}"
            labels.add(label)
            self.fields.append(dataclasses.replace(_field_at(path, known), name=label))

    @property
    def columns(self) -> list[str]:
        """The whole columns that it needs."""
        return list(dict.fromkeys(path[0] for path in self._paths))

    def applied(self, rows: Source) -> Source:
        """Its columns out of `rows`, and then those of `rows` that it does not know."""
        others = [field for field in rows.schema if field.name not in self.columns]
        empty = rows.schema.empty_table()
        own = [
            pa.field(field.name, _values_at(path, empty).type, field.type.nullable)
            for field, path in zip(self.fields, self._paths, strict=True)
        ]
        schema = pa.schema([*own, *others])
        paths = [*self._paths, *([field.name] for field in others)]

        def flattened(batch: pa.RecordBatch) -> pa.RecordBatch:
            return pa.record_batch([_values_at(path, batch) for path in paths], schema=schema)

        return Source(schema, map(flattened, rows.batches))


def _field_at(path: Sequence[str], known: Mapping[str, DataField]) -> DataField:
    """The field at the end of `path`. It is null where a row around it is."""
    nullable = False
    for name in path:
        field = known.get(name)
        if field is None:
            raise InvalidInputError(f"there is no column `{'.'.join(path)}`")
        nullable |= field.type.nullable
        inner = field.type.fields if isinstance(field.type, RowType) else []
        known = {each.name: each for each in inner}
        found = dataclasses.replace(field, type=copy.copy(field.type))
    found.type.nullable = nullable
    return found


def _values_at(path: Sequence[str], rows: pa.RecordBatch | pa.Table) -> pa.Array:
    values = rows.column(path[0])
    for name in path[1:]:
        values = pc.struct_field(values, [values.type.get_field_index(name)])
    return values
