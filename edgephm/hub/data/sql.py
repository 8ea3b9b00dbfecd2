"""Plain SQL, for where there are so many rows that Django's models would take most of the time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Final

from django.db import connection
from django.db.models import Model

Row = tuple[Any, ...]

_WORTH_COPYING: Final = 20  # rows


def fetch(query: str, *parameters: Any) -> list[Row]:
    with connection.cursor() as cursor:
        cursor.execute(query, parameters)
        return list(cursor.fetchall())


def execute(statement: str, *parameters: Any) -> None:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters)


def placeholders(parameters: Iterable[object]) -> str:
    return ", ".join("%s" for _ in parameters)


class BulkWriter:
    """Adds rows to a table, in the open transaction. A row may end early, and is null in the remaining columns."""

    def __init__(self, model: type[Model], key: Sequence[str], others: Sequence[str], updated: Sequence[str]) -> None:
        """Rows have the columns of `key`, and then the `others`."""
        self._table, self._key, self._columns = model._meta.db_table, key, [*key, *others]
        self._fields = {field.column: field for field in model._meta.fields}
        self._update = "UPDATE SET " + ", ".join(f"{column} = excluded.{column}" for column in updated)

    def insert(self, rows: Sequence[Row]) -> None:
        """Their keys must be new, which spares PostgreSQL half the work."""
        if _is_worth_copying(rows):
            self._copy(rows, self._table)
        else:
            self._insert_each(rows)

    def upsert(self, rows: Sequence[Row], updating: bool = True) -> None:
        """Where a key is stored already, its `updated` columns are set; or with `updating` off, nothing is."""
        on_conflict = f"ON CONFLICT ({', '.join(self._key)}) DO {self._update if updating else 'NOTHING'}"
        distinct = list({row[: len(self._key)]: row for row in rows}.values())
        if not _is_worth_copying(distinct):
            self._insert_each(distinct, on_conflict)
            return
        # COPY cannot update, so it goes through a table of its own.
        table, staging, columns = self._table, f"new_{self._table}", ", ".join(self._columns)
        execute(f"CREATE TEMPORARY TABLE IF NOT EXISTS {staging} AS SELECT {columns} FROM {table} WITH NO DATA")
        self._copy(distinct, staging)
        execute(f"INSERT INTO {table} ({columns}) SELECT * FROM {staging} {on_conflict}; TRUNCATE {staging}")

    def _insert_each(self, rows: Sequence[Row], on_conflict: str = "") -> None:
        by_width = defaultdict(list)  # SQLite's driver takes far longer over a null than over a value
        for row in rows:
            by_width[len(row)].append(row)
        for width, alike in by_width.items():
            values = f"({', '.join(self._columns[:width])}) VALUES ({placeholders(alike[0])})"
            with connection.cursor() as cursor:
                cursor.executemany(f"INSERT INTO {self._table} {values} {on_conflict}", alike)

    def _copy(self, rows: Sequence[Row], table: str) -> None:
        columns = self._columns[: max(map(len, rows))]
        with (
            connection.cursor() as cursor,
            connection.wrap_database_errors,
            cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN (FORMAT BINARY)") as copy,
        ):
            copy.set_types([self._fields[column].db_type(connection) for column in columns])
            for row in rows:
                copy.write_row(row + (None,) * (len(columns) - len(row)))


def _is_worth_copying(rows: Sequence[Row]) -> bool:
    """For more than a few, COPY is several times as fast as INSERT."""
    return connection.vendor == "postgresql" and len(rows) >= _WORTH_COPYING
