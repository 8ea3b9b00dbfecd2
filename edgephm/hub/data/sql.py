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


def placeholders(parameters: Iterable[object]) -> str:
    return ", ".join("%s" for _ in parameters)


class Upsert:
    """Adds rows to a table, in the open transaction. A row may end early, and is null in the remaining columns."""

    def __init__(self, model: type[Model], key: Sequence[str], others: Sequence[str], updated: Sequence[str]) -> None:
        """Rows have the columns of `key`, and then the `others`."""
        self._table, self._key, self._columns = model._meta.db_table, key, [*key, *others]
        self._fields = {field.column: field for field in model._meta.fields}
        self._update = "UPDATE SET " + ", ".join(f"{column} = excluded.{column}" for column in updated)

    def write(self, rows: Sequence[Row], updating: bool = True) -> None:
        """Where a key is stored already, its `updated` columns are set; or with `updating` off, nothing is."""
        on_conflict = f"ON CONFLICT ({', '.join(self._key)}) DO {self._update if updating else 'NOTHING'}"
        distinct = list({row[: len(self._key)]: row for row in rows}.values())
        if connection.vendor == "postgresql" and len(distinct) >= _WORTH_COPYING:
            self._copy(distinct, on_conflict)
            return
        by_width = defaultdict(list)  # SQLite's driver takes far longer over a null than over a value
        for row in distinct:
            by_width[len(row)].append(row)
        for width, alike in by_width.items():
            values = f"({', '.join(self._columns[:width])}) VALUES ({placeholders(alike[0])})"
            with connection.cursor() as cursor:
                cursor.executemany(f"INSERT INTO {self._table} {values} {on_conflict}", alike)

    def _copy(self, rows: list[Row], on_conflict: str) -> None:
        """COPY is several times as fast as INSERT, but cannot update, so it goes through a table of its own."""
        width, staging, every = max(map(len, rows)), f"new_{self._table}", ", ".join(self._columns)
        columns = self._columns[:width]
        types = [self._fields[column].db_type(connection) for column in columns]
        with connection.cursor() as cursor, connection.wrap_database_errors:
            cursor.execute(
                f"CREATE TEMPORARY TABLE IF NOT EXISTS {staging} AS SELECT {every} FROM {self._table} WITH NO DATA"
            )
            with cursor.copy(f"COPY {staging} ({', '.join(columns)}) FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types(types)
                for row in rows:
                    copy.write_row(row + (None,) * (width - len(row)))
            cursor.execute(
                f"INSERT INTO {self._table} ({every}) SELECT * FROM {staging} {on_conflict}; TRUNCATE {staging}"
            )
