"""A snapshot as a pyarrow dataset, which DuckDB and DataFusion query through its methods."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from rowsmith import _arrow_filter, _convert, _pushdown
from rowsmith._reading import Reading
from rowsmith.errors import InvalidInputError, UnsupportedError

_NO_FILE = os.path.join(os.devnull, "a Rowsmith dataset is read only through its own methods")


class Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    """From `Table.to_dataset`. Every query gives rows of the same snapshot. It pickles."""

    def __init__(self, reading: Reading, filter: Any = None) -> None:
        schema = reading.describe()
        # Arrow's C++ bypasses these methods. It must fail, and not find an empty dataset.
        format = ds.IpcFileFormat()
        filesystem = pyarrow.fs.LocalFileSystem()
        super().__init__([format.make_fragment(_NO_FILE, filesystem)], schema, format, filesystem)
        self._reading = reading
        self._filter = filter

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._reading, self._filter)

    def scanner(self, columns: Any = None, filter: Any = None, **tuning: Any) -> Scanner:
        """A read of `columns` of the rows that pass `filter`. Of `tuning`, `batch_size` counts."""
        filter = _both(self._filter, filter)
        return Scanner(self._reading, self.schema, columns, filter, tuning.get("batch_size"))

    def filter(self, expression: Any) -> Dataset:
        return Dataset(self._reading, _both(self._filter, expression))

    def get_fragments(self, filter: Any = None) -> Iterator[Fragment]:
        """One fragment. Its splits are read on all cores, within one memory limit."""
        return iter([Fragment(self)])

    def to_table(self, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).to_table()

    def to_batches(self, *arguments: Any, **options: Any) -> Iterator[pa.RecordBatch]:
        return self.scanner(*arguments, **options).to_batches()

    def head(self, num_rows: int, *arguments: Any, **options: Any) -> pa.Table:
        return self.scanner(*arguments, **options).head(num_rows)

    def count_rows(self, filter: Any = None, **options: Any) -> int:
        return self.scanner([], filter, **options).count_rows()

    def _unsupported(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UnsupportedError("a Rowsmith dataset only scans; call this on its `to_table()`")

    take = sort_by = join = join_asof = replace_schema = _unsupported
    files = property(_unsupported)


class Fragment:
    """All of a dataset, for DataFusion. That hands over its SQL filter as if NaN had no order."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def scanner(
        self,
        schema: pa.Schema | None = None,
        columns: Any = None,
        filter: Any = None,
        **tuning: Any,
    ) -> Scanner:
        if schema is not None and schema != self._dataset.schema:
            raise InvalidInputError("a fragment is read in the schema of its dataset")
        if filter is not None:
            filter = _arrow_filter.with_nan_greatest(filter, self._dataset.schema)
        return self._dataset.scanner(columns, filter, **tuning)


class Scanner:
    """Reads what statistics and partitions leave of a filter, and lets pyarrow apply that."""

    def __init__(
        self, reading: Reading, schema: pa.Schema, columns: Any, filter: Any, batch_size: int | None
    ) -> None:
        if columns is not None and not isinstance(columns, Mapping):
            columns = list(columns)
        self._options = {"columns": columns, "filter": filter, "use_threads": False}
        self._batch_size = batch_size
        self.dataset_schema = schema
        self.projected_schema = self._over(schema.empty_table()).projected_schema

        parsed = _arrow_filter.Parsed(columns=frozenset())
        if filter is not None:
            parsed = _arrow_filter.parse(filter)
        needed = _needed(schema, columns, parsed.columns)
        self._reading = reading.narrowed(needed, _pushdown.condition(parsed.filter, schema))
        self._is_plain = filter is None and needed == (schema.names if columns is None else columns)

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        for stored in map(pa.record_batch, iter(self._reading().next_batch, None)):
            for rows in [stored] if self._is_plain else self._over(stored).to_table().to_batches():
                step = self._batch_size or max(rows.num_rows, 1)
                for start in range(0, rows.num_rows, step):
                    yield rows.slice(start, min(step, rows.num_rows - start))

    def to_reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.projected_schema, self.to_batches())

    def to_table(self) -> pa.Table:
        return pa.Table.from_batches(self.to_batches(), self.projected_schema)

    def head(self, num_rows: int) -> pa.Table:
        return _convert.first_rows(self.projected_schema, self.to_batches(), num_rows)

    def count_rows(self) -> int:
        if self._options["filter"] is None:
            return self._reading.count()
        return sum(rows.num_rows for rows in self.to_batches())

    def _over(self, rows: pa.Table | pa.RecordBatch) -> ds.Scanner:
        return ds.InMemoryDataset(rows).scanner(**self._options)


def _needed(schema: pa.Schema, columns: Any, filtered: frozenset[str] | None) -> list[str]:
    """The columns to read, for a projection and for a filter that reads those `filtered`."""
    if isinstance(columns, Mapping):
        inputs = [_arrow_filter.parse(each).columns for each in columns.values()]
        is_known = all(each is not None for each in inputs)
        columns = [name for each in inputs for name in each or ()] if is_known else None
    if columns is None or filtered is None:
        return list(schema.names)
    needed = list(dict.fromkeys([*columns, *sorted(filtered)]))
    # Another name is the path of a field inside a column.
    return needed if set(needed) <= set(schema.names) else list(schema.names)


def _both(one: Any, other: Any) -> Any:
    if one is None or other is None:
        return other if one is None else one
    return one & other
