"""What models cannot say: PostgreSQL's partitions, and the views that others read.

SQLite cannot alter a table under a view, so a later step that changes one of these must drop them and make them again.
"""

from datetime import UTC, datetime
from itertools import pairwise

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

# All are made now, since adding one would have to lock the whole table. Earlier and later years share one at each end.
_YEARS = range(2024, 2041)
_QUANTITIES = [
    "h2",
    "ch4",
    "c2h6",
    "c2h4",
    "c2h2",
    "co",
    "co2",
    "o2",
    "n2",
    "water",
    "oil_temp",
    "load",
    "ambient_temp",
    "winding_temp",
    "water_rs",
    "furfural",
    "bdv",
    "acidity",
    "ift",
    "tan_delta",
]
_CONCENTRATIONS = [*_QUANTITIES[:10], "furfural", "acidity"]


def _partition(_: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor != "postgresql":
        return
    editor.execute(
        "ALTER TABLE hub_reading RENAME TO hub_reading_plain;"
        "CREATE TABLE hub_reading (LIKE hub_reading_plain) PARTITION BY RANGE (time);"
        "DROP TABLE hub_reading_plain;"
        "ALTER TABLE hub_reading ADD PRIMARY KEY (history_id, time, digest);"
        "CREATE INDEX reading_samples ON hub_reading (history_id) WHERE lab"
    )
    bounds = ["MINVALUE", *(datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in _YEARS), "MAXVALUE"]
    for name, (start, end) in zip(["earlier", *_YEARS[:-1], "later"], pairwise(bounds), strict=True):
        editor.execute(f"CREATE TABLE hub_reading_{name} PARTITION OF hub_reading FOR VALUES FROM ({start}) TO ({end})")


def _make_views(_: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    is_postgresql = editor.connection.vendor == "postgresql"
    now = "extract(epoch FROM now())" if is_postgresql else "(julianday('now') - 2440587.5) * 86400"

    def date(column: str) -> str:
        return f"to_timestamp({column})" if is_postgresql else f"datetime({column}, 'unixepoch')"

    def field(name: str, column: str = "own.record") -> str:
        # PostgreSQL can give no text from a record that has a NUL anywhere.
        readable = f"replace(nullif({column}, ''), '\\u0000', '\\u0020')"
        return f"{readable}::json ->> '{name}'" if is_postgresql else f"json_extract({readable}, '$.{name}')"

    def journaled(table: str, columns: list[str]) -> str:
        return (
            f"SELECT g.name AS gateway, h.name AS transformer, {date('own.time')} AS time, own.time AS epoch,"
            f" {', '.join(columns)}, own.generation = g.generation AS at_gateway FROM {table} AS own"
            " JOIN hub_history AS h ON h.id = own.history_id JOIN hub_gateway AS g ON g.id = h.gateway_id"
        )

    values = [
        f"CASE WHEN {name} < 0 THEN 0 ELSE {name} END AS {name}" if name in _CONCENTRATIONS else name
        for name in _QUANTITIES
    ]
    origin = "CASE WHEN lab THEN 'lab' ELSE 'monitor' END AS origin"
    is_away = f"NOT g.is_hub AND g.vouched_until < {now}"
    is_unseen = f"({is_away}) OR coalesce(t.current_until < {now}, FALSE)"
    state = f"CASE WHEN {is_unseen} THEN t.state_unseen ELSE t.state END"
    by, note = f'{field("by")} AS "by"', f"{field('note')} AS note"
    views = {
        "readings": journaled("hub_reading", [origin, "doubtful_time", *values]) + " WHERE NOT voided",
        "events": journaled(
            "hub_event",
            ["key AS id, alarm, change AS event, severity, fault", f"{field('message')} AS message", by, "historic"],
        ),
        "actions": journaled("hub_action", ["action", by, f"{field('reason')} AS reason", note]),
        "transformers": f"""
            SELECT row_number() OVER (ORDER BY {state}, t.rank, t.id) AS rank, g.name AS gateway, t.name AS transformer,
            CASE {state} WHEN 0 THEN 'critical' WHEN 1 THEN 'warning' WHEN 2 THEN 'unknown' WHEN 3 THEN 'advisory'
            ELSE 'normal' END AS state, severity, fault, reason, t.is_silent OR {is_unseen} AS is_silent,
            is_acknowledged, {date("next_sample")} AS next_sample, description, site, serial, kv, mva
            FROM hub_transformer AS t JOIN hub_gateway AS g ON g.id = t.gateway_id
            WHERE NOT is_retired AND t.name != 'gateway'
        """,
        # With a join that adds nothing, no database takes it for a view that can be written to.
        "gateways": f"""
            SELECT name AS gateway, {field("version", "presence")} AS version, NOT ({is_away}) AS online,
            {date("heard_at")} AS last_heard, behind AS backlog FROM hub_gateway AS g CROSS JOIN (SELECT 1) AS one
        """,
    }
    for name, query in views.items():
        editor.execute(f"CREATE VIEW edgephm_{name} AS {query}", None)


class Migration(migrations.Migration):
    dependencies = [("hub", "0001_initial")]
    operations = [migrations.RunPython(_partition), migrations.RunPython(_make_views)]
