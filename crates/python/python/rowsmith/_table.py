"""One-call operations."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import pyarrow as pa

from rowsmith import _convert, _merge, _native, _values
from rowsmith._files import Files, read_files
from rowsmith._handle import MESSAGE, Handle
from rowsmith._indexes import Indexes
from rowsmith._plan import Plan
from rowsmith._progress import Progress, reporting
from rowsmith._reading import Reading, SplitReading, query_of
from rowsmith._results import Compacted, Result
from rowsmith._scan import Scan
from rowsmith._sources import Sources
from rowsmith._split import Split
from rowsmith._upkeep import Upkeep
from rowsmith._values import ColumnType, Values
from rowsmith._version import Moment
from rowsmith._versions import Versions
from rowsmith.errors import InvalidInputError, NotFoundError
from rowsmith.schema.schema_change import SchemaChange
from rowsmith.table.row.blob import UriReaderFactory

Executor: TypeAlias = Literal["auto", "native", "fallback"]
Overwrite: TypeAlias = bool | Mapping[str, Any]


def open(
    path: str | os.PathLike[str],
    *,
    branch: str | None = None,
    options: Mapping[str, Any] | None = None,
    executor: Executor | None = None,
) -> Table:
    """Opens the table at a directory or URL, or `db.t` in the catalog that `options` name.

    They also say how to reach a store. Any others override the table's, and are not stored.
    Under them lie those of `ROWSMITH_CATALOG`, `ROWSMITH_OPTIONS` and the user's config file.
    """
    configured = _native.configured_options(os.fspath(path), _convert.options(options))
    overrides = configured | _overrides(branch, executor)
    return Table(Handle.open(os.fspath(path), overrides))


def write(
    path: str | os.PathLike[str],
    data: Any,
    *,
    partition_by: str | Iterable[str] = (),
    primary_key: str | Iterable[str] = (),
    options: Mapping[str, Any] | None = None,
    overwrite: Overwrite = False,
    add_columns: bool = False,
    executor: Executor | None = None,
    progress: Progress = False,
    message: str | None = None,
    dry_run: bool = False,
) -> Result:
    """Writes `data` to the table that `open` would find, creating it if it is missing.

    `data` is anything with the Arrow C stream interface, a pandas frame, a dictionary of columns,
    an iterable of those, a list of records, a lazy frame, an Arrow dataset, or files: a path, a
    list of paths or `read_files(...)`. A new table stores `options`, and can be changed by row id
    unless they or a `primary_key` rule that out. See `Table.append` for `overwrite` and
    `add_columns`.
    """
    spelled = _convert.options(options)
    connection = {
        key: spelled.pop(key) for key in list(spelled) if _native.is_connection_option(key)
    }
    configured = _native.configured_options(os.fspath(path), connection)
    connection = {key: value for key, value in configured.items() if key not in spelled}
    own = _overrides(None, executor) | ({} if message is None else {MESSAGE: message})
    session = _native.Session(connection | own).with_dry_run(dry_run)
    if_new = (_convert.names(partition_by), _convert.names(primary_key), spelled)
    with reporting(progress) as on_progress:
        rows = _convert.source(data, _convert.types_of(lambda: _existing(session, path)))
        how = (_replaced(overwrite), add_columns)
        return Result._from_native(session.write(os.fspath(path), rows, if_new, how, on_progress))


class Table(Indexes, Sources, Upkeep, Versions):
    """A Paimon table, from `open`. Each change is one snapshot, applied whole or not at all.

    Calls release the GIL, and Ctrl-C stops them without committing. A table pickles, and works on
    both sides of a fork. With `dry_run`, a change does all its checks and stores nothing.
    Its `message` shows in `history`.
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def __repr__(self) -> str:
        return f"rowsmith.Table({self.location!r})"

    @property
    def location(self) -> str:
        """The table's directory."""
        return self._handle.native.location()

    @property
    def schema(self) -> pa.Schema:
        """The latest columns."""
        return pa.schema(_native.arrow_schema(self._handle.native.schema()["fields"]))

    def append(
        self,
        data: Any,
        *,
        overwrite: Overwrite = False,
        add_columns: bool = False,
        progress: Progress = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Adds rows. Columns are matched by name and cast exactly; a missing one is null.

        `overwrite=True` replaces the partitions that the rows fall in, or all of a table without
        partitions. A dictionary replaces the partitions with those values, and `{}` all of them.
        `add_columns` adds the columns that the table lacks.
        """
        with reporting(progress) as on_progress:
            rows = _convert.source(data, self._handle.types())
            native = self._handle.changing(dry_run, message)
            return Result._from_native(
                native.append(rows, _replaced(overwrite), on_progress, add_columns)
            )

    def update(
        self,
        data: Any = None,
        *,
        on: str | Iterable[str] = (),
        set: Mapping[str, Any] | None = None,
        where: str | None = None,
        read_columns: str | Iterable[str] = (),
        progress: Progress = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Sets the columns of `data` in the rows that its `_ROW_ID` column names or that have
        its keys `on`; or the columns of `set` in the rows that match `where`.

        A value in `set` is a constant, `sql("price * 1.1")`, an Arrow array with one value per
        match, or a function that gets tables of `read_columns` and `_ROW_ID` and returns arrays.
        """
        if (data is None) == (set is None) or (set is None and (where or read_columns)):
            raise InvalidInputError("give either rows with `_ROW_ID`, or `set` and `where`")
        key = _convert.names(on)
        if key and set is not None:
            raise InvalidInputError("`on` names key columns of rows, so it does not go with `set`")
        with reporting(progress) as on_progress:
            native = self._handle.changing(dry_run, message)
            if set is None:
                rows = _convert.source(data, self._handle.types())
                if key:
                    change = native.change(True, on_progress)
                    return Result._from_native(change.update_by_key(rows, key))
                return Result._from_native(native.update(rows, on_progress))
            values = Values.of(set, _convert.names(read_columns), self._handle.types())
            matches = _values.condition(where) or _values.EVERY_ROW
            with _values.hinting_at_sql(set):
                return Result._from_native(native.change(True, on_progress).update(matches, values))

    def delete(
        self,
        row_ids: Iterable[int] | Files | os.PathLike[str] | None = None,
        *,
        where: str | None = None,
        keys: Any = None,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Deletes the rows with these ids, those that match a SQL condition, or those that equal
        a row of `keys` in all its columns.

        An unknown id is an error; a deleted one, or an unknown key, is no change. The ids may be
        the `_ROW_ID` column of a query's result, or in files: a `Path` or `read_files(...)`.
        """
        if sum(given is not None for given in (row_ids, where, keys)) != 1:
            raise InvalidInputError("give either row ids, `where` or `keys`")
        native = self._handle.changing(dry_run, message)
        if keys is not None:
            rows = _convert.source(keys, self._handle.types())
            return Result._from_native(native.change(True, None).delete_keys(rows))
        if isinstance(row_ids, os.PathLike):
            row_ids = read_files(row_ids)
        if isinstance(row_ids, Files):
            return Result._from_native(native.delete_listed(row_ids._checked))
        if where is None:
            return Result._from_native(native.delete(_convert.row_ids(row_ids)))
        return Result._from_native(native.change(True, None).delete(_values.condition(where)))

    def upsert(
        self,
        data: Any,
        on: str | Iterable[str] = (),
        *,
        columns: str | Iterable[str] | None = None,
        latest_by: str | Iterable[str] = (),
        delete_when: str | None = None,
        across_partitions: bool = False,
        add_columns: bool = False,
        progress: Progress = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Updates every row that has the key of one in `data`, and inserts the others.

        Keys are compared within a partition, a null equals a null, and the last duplicate wins.
        `on` is the primary key by default. `columns` limits what is set in a row that exists.

        For a change feed, the row that is greatest in `latest_by` wins, and deletes its key if it
        meets the SQL condition `delete_when`. The table need not have the columns of those two.
        `across_partitions` finds keys in all partitions, and moves a row that gets another.
        """
        options = {
            "latest_by": _convert.names(latest_by),
            "delete_when": _values.condition(delete_when),
            "across_partitions": across_partitions,
            "add_columns": add_columns,
        }
        updated = None if columns is None else _convert.names(columns)
        with reporting(progress) as on_progress:
            change = self._handle.changing(dry_run, message).change(True, on_progress)
            rows = _convert.source(data, self._handle.types())
            return Result._from_native(change.upsert(rows, _convert.names(on), updated, options))

    def merge(
        self,
        source: Any,
        statement: str | None = None,
        *,
        on: _merge.On = (),
        when_matched: Sequence[_merge.WhenMatched] = (),
        when_not_matched: Sequence[_merge.WhenNotMatched] = (),
        when_not_matched_by_source: Sequence[_merge.WhenNotMatchedBySource] = (),
        add_columns: bool = False,
        progress: Progress = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Merges rows or another table in one snapshot, by a SQL `MERGE` statement or by clauses.

        `on` is key names, or `{column: source column}`. `add_columns` adds the source's columns
        that the table lacks.
        """
        clauses = _merge.Clauses(when_matched, when_not_matched, when_not_matched_by_source)
        types = self._handle.types()
        merge = _merge.describe(on, clauses, types)
        if statement is not None:
            if any(merge.values()):
                raise InvalidInputError("give either a statement, or `on` and clauses")
            merge = _native.parse_merge(statement)
        merge["adds_columns"] = add_columns
        with reporting(progress) as on_progress:
            change = self._handle.changing(dry_run, message).change(True, on_progress)
            rows = _merge.rows_of(source, self._handle, merge, clauses, types)
            return Result._from_native(change.merge(rows, merge))

    def backfill(
        self,
        columns: str | Iterable[str],
        using: str | Callable[[pa.Table], Any],
        *,
        read_columns: str | Iterable[str] = (),
        type: ColumnType | Mapping[str, ColumnType] | None = None,
        where: str | None = None,
        job: str | None = None,
        rows_per_commit: int | None = None,
        batch_rows: int | None = None,
        progress: Progress = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Computes new or existing columns for all rows, in as many commits as it takes.

        `using` is a SQL expression, or a function that gets tables of `read_columns` and
        `_ROW_ID` and returns an array, a matrix of vectors, or a dictionary of those. A new
        column has `type`, or else that of its values. Running it again under the same `job`
        name computes only the rows that are not finished, and a crash loses at most
        `rows_per_commit` computed rows.
        """
        names = _convert.names(columns)
        types = _values.backfill_types(names, type, self._handle.types())
        values = Values.using(types, using, _convert.names(read_columns), batch_rows)
        options = _values.backfill_options(names, type, where, job, rows_per_commit)
        with reporting(progress) as on_progress:
            change = self._handle.changing(dry_run, message).change(True, on_progress)
            return Result._from_native(change.backfill(values, options))

    def compact(
        self,
        *,
        where: str | None = None,
        min_files: int | None = None,
        materialize_deletions: bool = False,
        progress: Progress = False,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Compacted:
        """Joins runs of at least `min_files` small files or column updates into whole files.

        `where` picks partitions. Row ids stay, unless `materialize_deletions` leaves deleted rows
        out, or joins small files whose ids are not adjacent.
        """
        native = self._handle.changing(dry_run, message)
        if min_files is not None:
            native = native.with_option("compaction.min.file-num", str(min_files))
        with reporting(progress) as on_progress:
            change = native.change(True, on_progress)
            done = change.compact(_values.condition(where), materialize_deletions)
            return Compacted._from_native(done)

    def clone(
        self,
        path: str | os.PathLike[str],
        *,
        snapshot: int | None = None,
        tag: str | None = None,
        options: Mapping[str, Any] | None = None,
        drop_primary_key: bool = False,
        progress: Progress = False,
        dry_run: bool = False,
    ) -> Result:
        """Copies the rows, or those of a snapshot or tag, into a new table at `path`.

        It has this table's columns, keys and options, and then `options`, where None leaves one
        out. It can be changed by row id unless those rule that out. Rows get new ids.
        """
        if snapshot is not None and tag is not None:
            raise InvalidInputError("give a snapshot or a tag, not both")
        given = dict(options or {})
        unset = [key for key, value in given.items() if value is None]
        stored = _convert.options({key: given[key] for key in given if key not in unset})
        connection = {
            key: stored.pop(key) for key in list(stored) if _native.is_connection_option(key)
        }
        own = {key: value for key, value in self._handle.options.items() if key not in given}
        session = _native.Session(own | connection).with_dry_run(dry_run)
        request = {
            "snapshot": snapshot,
            "tag": tag,
            "set": stored,
            "unset": unset,
            "drop_primary_key": drop_primary_key,
        }
        with reporting(progress) as on_progress:
            return Result._from_native(
                session.clone_table(self._handle.native, os.fspath(path), request, on_progress)
            )

    def rescale(
        self,
        buckets: int | None = None,
        *,
        where: str | None = None,
        progress: Progress = False,
        dry_run: bool = False,
    ) -> Compacted:
        """Gives each partition so many `buckets`, or as many as the table's option `bucket` says.

        `where` picks partitions. Without it, a table with fixed buckets also gets the number as its
        option. A partition that another writer changes meanwhile is written again.
        """
        with reporting(progress) as on_progress:
            change = self._handle.changing(dry_run).change(True, on_progress)
            return Compacted._from_native(change.rescale(buckets, _values.condition(where)))

    def plan(self) -> Plan:
        """Captures the latest snapshot with all its file groups."""
        return Plan(self._handle.native.plan())

    def with_plan(self, plan: Plan) -> Table:
        """The table as `plan` saw it. Its changes are checked against all commits since then."""
        return Table(self._handle.with_plan(plan))

    def with_blob_uri_reader_factory(self, uri_reader_factory: UriReaderFactory | None) -> Table:
        """The same table, getting the blobs that descriptors name outside it from this factory."""
        return Table(self._handle.with_blob_factory(uri_reader_factory))

    def position(self, consumer: str) -> int | None:
        """The last snapshot that the consumer of this name has read, if it has saved one."""
        return self._handle.native.position(consumer)

    def save_position(self, consumer: str, snapshot: int) -> None:
        """Saves a consumer's position in the table, where Java's expiry respects it."""
        self._handle.native.save_position(consumer, snapshot)

    def truncate(
        self,
        partitions: Iterable[Mapping[str, Any]] | None = None,
        *,
        message: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        """Removes all rows, or the partitions with these values."""
        listed = None if partitions is None else [_convert.partition(each) for each in partitions]
        return Result._from_native(self._handle.changing(dry_run, message).truncate(listed))

    def scan(
        self,
        columns: str | Iterable[str] | None = None,
        *,
        where: str | None = None,
        limit: int | None = None,
        snapshot: int | None = None,
        tag: str | None = None,
        as_of: Moment | None = None,
        after: int | None = None,
        changelog: bool = False,
        wide_timestamps: bool = False,
    ) -> Scan:
        """Reads rows. `columns` may name `_ROW_ID`, and `where` is a SQL condition.

        `snapshot`, `tag` or the moment `as_of` names an earlier version.
        `after` gives just the rows that commits after that snapshot added. On a primary-key table
        it gives their changelog, with a column `_VALUE_KIND`; without a position, `changelog` gives
        the rows that the changelog goes on from.
        `wide_timestamps` gives nanosecond timestamps as decimal seconds, which hold every year.
        """
        query = query_of(columns, snapshot, tag, as_of)
        query.update(sql=where, limit=limit, after=after, wide_timestamps=wide_timestamps)
        query.update(changelog=changelog)
        return Scan(Reading(self._handle, query))

    def splits(
        self,
        columns: str | Iterable[str] | None = None,
        *,
        where: str | None = None,
        snapshot: int | None = None,
        tag: str | None = None,
        as_of: Moment | None = None,
        after: int | None = None,
        changelog: bool = False,
        at_least: int = 1,
    ) -> list[Split]:
        """Plans a `scan` as parts that any process can read alone, with `read_splits`.

        A split has about 128 MB of one bucket, or less to make `at_least` so many. Files that
        `where` rules out are in none.
        """
        query = query_of(columns, snapshot, tag, as_of) | {"sql": where, "after": after}
        query.update(changelog=changelog)
        return Reading(self._handle, query).splits(at_least)

    def read_splits(self, splits: Split | Iterable[Split]) -> Scan:
        """Reads one or more splits of one scan, in this order."""
        given = [splits] if isinstance(splits, Split) else splits
        return Scan(SplitReading(self._handle, list(given)))

    def take(
        self,
        row_ids: Iterable[int],
        columns: str | Iterable[str] | None = None,
        *,
        snapshot: int | None = None,
        tag: str | None = None,
        as_of: Moment | None = None,
    ) -> pa.Table:
        """The rows with these ids, in this order. An unknown or deleted id is an error."""
        query = query_of(columns, snapshot, tag, as_of)
        rows = self._handle.native.read(query, _convert.row_ids(row_ids))
        return _convert.table(rows.read_all(None))

    def alter(self, *changes: SchemaChange) -> None:
        """Applies `changes` as one new version of the schema."""
        self._handle.native.alter([step for change in changes for step in change._steps])

    def info(self) -> dict[str, Any]:
        """A summary from the metadata, as `rowsmith info --json` prints it."""
        return dict(self._handle.native.info())

    def verify(self) -> list[dict[str, str]]:
        """All that Java would reject or misread, each with `severity`, `check` and `detail`."""
        return list(self._handle.native.verify()["findings"])


def _existing(session: _native.Session, path: str | os.PathLike[str]) -> _native.Table | None:
    try:
        return session.open(os.fspath(path))
    except NotFoundError:
        return None


def _overrides(branch: str | None, executor: Executor | None) -> dict[str, str]:
    given = {"branch": branch, "rowsmith.executor": executor}
    return {key: value for key, value in given.items() if value is not None}


def _replaced(overwrite: Overwrite) -> Any:
    if isinstance(overwrite, Mapping):
        return {"Partitions": [_convert.partition(overwrite)]}
    if overwrite not in (True, False, None):
        raise InvalidInputError("`overwrite` is True, False or the values of one partition")
    return "Auto" if overwrite else None
