import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Transformer",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("is_retired", models.BooleanField(default=False)),
                ("published", models.TextField(default="")),
                ("alarms", models.TextField(default="[]")),
                ("latest", models.TextField(default="")),
                ("latest_at", models.FloatField(null=True)),
                ("state", models.SmallIntegerField()),
                ("state_unseen", models.SmallIntegerField()),
                ("rank", models.BinaryField()),
                ("current_until", models.FloatField(null=True)),
                ("is_silent", models.BooleanField()),
                ("is_acknowledged", models.BooleanField(null=True)),
                ("severity", models.TextField(null=True)),
                ("fault", models.TextField(null=True)),
                ("reason", models.TextField()),
                ("next_sample", models.FloatField(null=True)),
                ("description", models.TextField(null=True)),
                ("site", models.TextField(null=True)),
                ("serial", models.TextField(null=True)),
                ("kv", models.FloatField(null=True)),
                ("mva", models.FloatField(null=True)),
                ("words", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Gateway",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("is_hub", models.BooleanField(default=False)),
                ("presence", models.TextField(default="")),
                ("away", models.TextField(default="the broker has no word of it")),
                ("is_cut_off", models.BooleanField(default=False)),
                ("heard_at", models.FloatField(null=True)),
                ("vouched_until", models.FloatField(default=0)),
                ("refusal", models.TextField(default="")),
                ("refused_at", models.FloatField(null=True)),
                ("run", models.TextField(default="")),
                ("place", models.BigIntegerField(default=0)),
                ("generation", models.IntegerField(default=0)),
                ("is_settled", models.BooleanField(default=True)),
                ("kept", models.JSONField(default=dict)),
                ("behind", models.BigIntegerField(null=True)),
                ("report", models.TextField(default="")),
                ("digest", models.TextField(default="")),
                ("journal_trouble", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Outgoing",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("topic", models.TextField()),
                ("payload", models.BinaryField()),
                ("retain", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="LabState",
            fields=[
                (
                    "transformer",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="hub.transformer",
                    ),
                ),
                ("asset", models.JSONField(default=dict)),
                ("durable", models.BinaryField()),
                ("learned", models.BinaryField()),
                ("review_at", models.FloatField(db_index=True, null=True)),
            ],
            options={"db_table": "hub_assessment"},
        ),
        migrations.AddField(
            model_name="transformer",
            name="gateway",
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="hub.gateway"),
        ),
        migrations.CreateModel(
            name="History",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("number", models.IntegerField(null=True)),
                (
                    "gateway",
                    models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to="hub.gateway"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("time", models.FloatField()),
                ("place", models.BigIntegerField()),
                ("generation", models.IntegerField()),
                ("key", models.TextField()),
                ("alarm", models.TextField()),
                ("change", models.TextField()),
                ("severity", models.TextField()),
                ("fault", models.TextField(null=True)),
                ("historic", models.BooleanField()),
                ("record", models.TextField()),
                (
                    "history",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="hub.history",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ChangedDay",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "history", "day", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("day", models.IntegerField()),
                (
                    "history",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="hub.history",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("time", models.FloatField()),
                ("place", models.BigIntegerField()),
                ("generation", models.IntegerField()),
                ("key", models.TextField()),
                ("action", models.TextField()),
                ("record", models.TextField()),
                (
                    "history",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="hub.history",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Reading",
            fields=[
                ("time", models.FloatField()),
                ("place", models.BigIntegerField()),
                ("generation", models.IntegerField()),
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "history", "time", "digest", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("digest", models.IntegerField()),
                ("lab", models.BooleanField()),
                ("voided", models.BooleanField()),
                ("doubtful_time", models.BooleanField()),
                ("moved_to", models.FloatField(null=True)),
                ("invalid", models.TextField(null=True)),
                ("h2", models.FloatField(null=True)),
                ("ch4", models.FloatField(null=True)),
                ("c2h6", models.FloatField(null=True)),
                ("c2h4", models.FloatField(null=True)),
                ("c2h2", models.FloatField(null=True)),
                ("co", models.FloatField(null=True)),
                ("co2", models.FloatField(null=True)),
                ("o2", models.FloatField(null=True)),
                ("n2", models.FloatField(null=True)),
                ("water", models.FloatField(null=True)),
                ("oil_temp", models.FloatField(null=True)),
                ("load", models.FloatField(null=True)),
                ("ambient_temp", models.FloatField(null=True)),
                ("winding_temp", models.FloatField(null=True)),
                ("water_rs", models.FloatField(null=True)),
                ("furfural", models.FloatField(null=True)),
                ("bdv", models.FloatField(null=True)),
                ("acidity", models.FloatField(null=True)),
                ("ift", models.FloatField(null=True)),
                ("tan_delta", models.FloatField(null=True)),
                (
                    "history",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="hub.history",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rollup",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "history", "width", "day", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("width", models.IntegerField()),
                ("day", models.IntegerField()),
                ("points", models.BinaryField()),
                (
                    "history",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        to="hub.history",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Command",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField(unique=True)),
                ("record", models.TextField()),
                ("made_at", models.FloatField()),
                ("expires", models.FloatField()),
                ("sent_at", models.FloatField(null=True)),
                ("tries", models.IntegerField(default=0)),
                ("outcome", models.TextField(null=True)),
                ("error", models.TextField(null=True)),
                ("transformer", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="hub.transformer")),
            ],
            options={
                "indexes": [models.Index(condition=models.Q(("outcome", None)), fields=["id"], name="command_open")],
            },
        ),
        migrations.AddConstraint(
            model_name="transformer",
            constraint=models.UniqueConstraint(fields=("gateway", "name"), name="transformer_by_name"),
        ),
        migrations.AddIndex(
            model_name="history",
            index=models.Index(fields=["gateway", "name"], name="history_by_name"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["time"], name="event_by_time"),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("history", "key"), name="event_by_key"),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.UniqueConstraint(fields=("history", "key"), name="action_by_key"),
        ),
        migrations.AddIndex(
            model_name="reading",
            index=models.Index(condition=models.Q(("lab", True)), fields=["history"], name="reading_samples"),
        ),
    ]
