"""The name of a table in a catalog."""

from __future__ import annotations

import dataclasses

from rowsmith.errors import InvalidInputError

_BRANCH = "$branch_"


@dataclasses.dataclass(init=False, unsafe_hash=True)
class Identifier:
    """`database.table`, or `database.table$branch_name`."""

    database: str
    object: str

    def __init__(
        self,
        database: str,
        object: str | None = None,
        branch: str | None = None,
        system_table: str | None = None,
    ) -> None:
        on_branch = f"{_BRANCH}{branch}" if branch and branch.lower() != "main" else ""
        self.database = database
        self.object = f"{object or ''}{on_branch}{f'${system_table}' if system_table else ''}"

    @classmethod
    def create(
        cls, database: str, table: str, branch: str | None = None, system_table: str | None = None
    ) -> Identifier:
        return cls(database, table, branch, system_table)

    @classmethod
    def from_string(cls, full_name: str) -> Identifier:
        quoted = full_name.startswith("`")
        database, _, table = full_name[quoted:].partition("`." if quoted else ".")
        if not database or not table:
            raise InvalidInputError(f"{full_name!r} is not of the form database.table")
        return cls(database, table.strip("`"))

    @property
    def branch(self) -> str | None:
        return self.get_branch_name()

    def get_full_name(self) -> str:
        return f"{self.database}.{self.object}"

    def get_database_name(self) -> str:
        return self.database

    def get_object_name(self) -> str:
        return self.object

    def get_table_name(self) -> str:
        return self.object.split("$")[0]

    def get_branch_name(self) -> str | None:
        return self.object.partition(_BRANCH)[2].split("$")[0] or None

    def get_branch_name_or_default(self) -> str:
        return self.get_branch_name() or "main"

    def get_system_table_name(self) -> str | None:
        suffixes = self.object.split("$")[1:]
        return next((name for name in suffixes if not name.startswith("branch_")), None)

    def is_system_table(self) -> bool:
        return self.get_system_table_name() is not None
