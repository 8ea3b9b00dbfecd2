from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("hub", "0003_events_by_history")]
    operations = [migrations.AddField("command", "must_insist", models.BooleanField(db_default=False))]
