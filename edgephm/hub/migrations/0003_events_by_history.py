from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("hub", "0002_partitions_and_views"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["history", "time"], name="event_by_history"),
        ),
    ]
