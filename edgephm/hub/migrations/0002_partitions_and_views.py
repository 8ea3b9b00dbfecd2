"""What models cannot say: PostgreSQL's partitions, and the views that others read."""

from datetime import UTC, datetime
from itertools import pairwise

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from edgephm.hub.migrations._operations import make_views

# All are made now, since adding one would have to lock the whole table. Earlier and later years share one at each end.
_YEARS = range(2024, 2041)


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


class Migration(migrations.Migration):
    dependencies = [("hub", "0001_initial")]
    operations = [migrations.RunPython(_partition), migrations.RunPython(make_views)]
