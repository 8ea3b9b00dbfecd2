"""What several migrations do: make the views that others read, and add a quantity.

SQLite cannot rebuild a table under a view, so a step that does must drop the views first, and `make_views` after.
"""

from collections.abc import Sequence

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.operations.base import Operation

from edgephm.reading import INDEX, QUANTITY

_FIRST_QUANTITIES = INDEX["tan_delta"] + 1  # how many the first migration has


def add_quantity(name: str) -> list[Operation]:
    """Rollups are packed for one list of quantities, so their days are rolled up again."""
    return [
        migrations.AddField("reading", name, models.FloatField(null=True)),
        migrations.RunSQL(
            [
                "INSERT INTO hub_changedday (history_id, day) SELECT DISTINCT history_id, day FROM hub_rollup"
                " WHERE TRUE ON CONFLICT DO NOTHING",  # SQLite needs a WHERE before it
                "DELETE FROM hub_rollup",
            ]
        ),
        migrations.RunPython(make_views),
    ]


def make_views(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """Make or replace them, for the quantities that the table has at this step.

    PostgreSQL keeps the grants on a view that is replaced, which may gain columns only at its end.
    """
    is_postgresql = editor.connection.vendor == "postgresql"
    now = "extract(epoch FROM now())" if is_postgresql else "(julianday('now') - 2440587.5) * 86400"

    def date(column: str) -> str:
        return f"to_timestamp({column})" if is_postgresql else f"datetime({column}, 'unixepoch')"

    def field(name: str, column: str = "own.record") -> str:
        # PostgreSQL can give no text from a record that has a NUL anywhere.
        readable = f"replace(nullif({column}, ''), '\\u0000', '\\u0020')"
        return f"{readable}::json ->> '{name}'" if is_postgresql else f"json_extract({readable}, '$.{name}')"

    def journaled(table: str, columns: list[str], added: Sequence[str] = ()) -> str:
        return (
            f"SELECT g.name AS gateway, h.name AS transformer, {date('own.time')} AS time, own.time AS epoch,"
            f" {', '.join([*columns, 'own.generation = g.generation AS at_gateway', *added])} FROM {table} AS own"
            " JOIN hub_history AS h ON h.id = own.history_id JOIN hub_gateway AS g ON g.id = h.gateway_id"
        )

    values = [
        f"CASE WHEN {name} < 0 THEN 0 ELSE {name} END AS {name}" if QUANTITY[name].is_concentration else name
        for name in QUANTITY
        if hasattr(apps.get_model("hub", "Reading"), name)
    ]
    first, added = values[:_FIRST_QUANTITIES], values[_FIRST_QUANTITIES:]
    origin = "CASE WHEN lab THEN 'lab' ELSE 'monitor' END AS origin"
    is_away = f"NOT g.is_hub AND g.vouched_until < {now}"
    is_unseen = f"({is_away}) OR coalesce(t.current_until < {now}, FALSE)"
    state = f"CASE WHEN {is_unseen} THEN t.state_unseen ELSE t.state END"
    by, note = f'{field("by")} AS "by"', f"{field('note')} AS note"
    views = {
        "readings": journaled("hub_reading", [origin, "doubtful_time", *first], added) + " WHERE NOT voided",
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
        if not is_postgresql:
            editor.execute(f"DROP VIEW IF EXISTS edgephm_{name}")
        editor.execute(f"CREATE {'OR REPLACE ' * is_postgresql}VIEW edgephm_{name} AS {query}", None)
