"""The kinds of table, as arguments of `rowsmith.write`."""

import rowsmith

_PLAIN = {"data-evolution.enabled": False, "row-tracking.enabled": False}
KINDS = {
    "row ids": {},
    "keys": {"bucket": 2},
    "append": {**_PLAIN, "deletion-vectors.enabled": False},
    "append with vectors": {**_PLAIN, "deletion-vectors.enabled": True},
}


def table_of(kind, path, rows, partition_by=()):
    """A table of `rows`. If it has a key, that is `id` with the partition columns."""
    key = ["id", *partition_by] if kind == "keys" else ()
    options = {**KINDS[kind], "rowsmith.fsync": False}
    rowsmith.write(path, rows, partition_by=partition_by, primary_key=key, options=options)
    return rowsmith.open(path)


def rows_in(table):
    """Its rows as tuples, in the order of their text."""
    return sorted((tuple(row.values()) for row in table.scan().to_arrow().to_pylist()), key=repr)
