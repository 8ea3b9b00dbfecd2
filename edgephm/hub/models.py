"""The tables. Times are Unix seconds, and records are kept as the JSON in which they came.

A transformer's present state goes by its name, as its topics do. Its history goes by its number in the gateway's
store, and so follows a rename. Whoever writes either holds the lock on the gateway's row.
"""

from typing import Final

from django.db import models
from django.db.models import CASCADE, DO_NOTHING, Q

from edgephm.reading import QUANTITIES

REMOVED: Final = "it has been renamed or removed"  # why a gateway whose status has been cleared is away


class Gateway(models.Model):
    name = models.TextField(unique=True)
    is_hub = models.BooleanField(default=False)  # it stands for the hub, and has the laboratory-only transformers

    # From its topics.
    presence = models.TextField(default="")  # the last that said it was online
    away = models.TextField(default="the broker has no word of it")  # empty while its status says that it is online
    is_cut_off = models.BooleanField(default=False)  # its bridge is down
    heard_at = models.FloatField(null=True)
    vouched_until = models.FloatField(default=0)  # then its transformers are unknown
    refusal = models.TextField(default="")  # why the last message that the hub did not take was refused
    refused_at = models.FloatField(null=True)

    # From its journal.
    run = models.TextField(default="")
    place = models.BigIntegerField(default=0)
    generation = models.IntegerField(default=0)  # how many times the hub has begun to read it; 0 marks what came live
    is_settled = models.BooleanField(default=True)  # rows of earlier generations have been compared with this one's
    kept = models.JSONField(default=dict)  # how many of those it no longer has, by sort
    behind = models.BigIntegerField(null=True)
    report = models.TextField(default="")
    digest = models.TextField(default="")
    journal_trouble = models.TextField(default="")

    @property
    def is_removed(self) -> bool:
        return self.away == REMOVED


class Transformer(models.Model):
    gateway = models.ForeignKey(Gateway, CASCADE, db_index=False)
    name = models.TextField()
    is_retired = models.BooleanField(default=False)  # its gateway has it no longer

    published = models.TextField(default="")  # its Summary
    alarms = models.TextField(default="[]")  # those that are not normal
    latest = models.TextField(default="")  # its Diagnosis, while it has no Summary
    latest_at = models.FloatField(null=True)

    # What those three come to, for sorting and filtering.
    state = models.SmallIntegerField()  # a place in CONDITIONS
    state_unseen = models.SmallIntegerField()  # likewise, once nothing vouches for it
    rank = models.BinaryField()  # the rest of `worst_first`
    current_until = models.FloatField(null=True)
    is_silent = models.BooleanField()
    is_acknowledged = models.BooleanField(null=True)  # null with no alarm
    severity = models.TextField(null=True)
    fault = models.TextField(null=True)
    reason = models.TextField()
    next_sample = models.FloatField(null=True)
    description = models.TextField(null=True)
    site = models.TextField(null=True)
    serial = models.TextField(null=True)
    kv = models.FloatField(null=True)
    mva = models.FloatField(null=True)
    words = models.TextField()  # to search

    class Meta:
        constraints = [models.UniqueConstraint(fields=["gateway", "name"], name="transformer_by_name")]


class LabState(models.Model):
    """What the hub keeps of a laboratory-only transformer, as a gateway would in its configuration and its store."""

    transformer = models.OneToOneField(Transformer, CASCADE, primary_key=True)
    asset = models.JSONField(default=dict)
    durable = models.BinaryField()
    learned = models.BinaryField()  # compressed
    review_at = models.FloatField(null=True, db_index=True)  # when a shelf or a test runs out

    class Meta:
        db_table = "hub_assessment"


class History(models.Model):
    gateway = models.ForeignKey(Gateway, CASCADE, db_index=False)
    name = models.TextField()
    number = models.IntegerField(null=True)  # null unless the journal that is being read has it

    class Meta:
        indexes = [models.Index(fields=["gateway", "name"], name="history_by_name")]


class JournalRow(models.Model):
    history = models.ForeignKey(History, DO_NOTHING, db_index=False, db_constraint=False)
    time = models.FloatField()
    place = models.BigIntegerField()
    generation = models.IntegerField()  # the last that had it

    class Meta:
        abstract = True


class Reading(JournalRow):
    """It also has a column for each quantity. On PostgreSQL it is partitioned by year."""

    pk = models.CompositePrimaryKey("history", "time", "digest")
    digest = models.IntegerField()  # of its values, to tell apart readings of one time
    lab = models.BooleanField()
    voided = models.BooleanField()
    doubtful_time = models.BooleanField()
    moved_to = models.FloatField(null=True)
    invalid = models.TextField(null=True)

    class Meta:
        indexes = [models.Index(fields=["history"], condition=Q(lab=True), name="reading_samples")]


for _quantity in QUANTITIES:
    models.FloatField(null=True).contribute_to_class(Reading, _quantity)


class Event(JournalRow):
    key = models.TextField()  # its id
    alarm = models.TextField()
    change = models.TextField()
    severity = models.TextField()
    fault = models.TextField(null=True)
    historic = models.BooleanField()
    record = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["history", "key"], name="event_by_key")]
        indexes = [
            models.Index(fields=["time"], name="event_by_time"),
            models.Index(fields=["history", "time"], name="event_by_history"),
        ]


class Action(JournalRow):
    key = models.TextField()  # its place, name and time
    action = models.TextField()
    record = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["history", "key"], name="action_by_key")]


class Rollup(models.Model):
    """A day of a monitor's readings as the points of a trend. It is a cache."""

    pk = models.CompositePrimaryKey("history", "width", "day")
    history = models.ForeignKey(History, DO_NOTHING, db_index=False, db_constraint=False)
    width = models.IntegerField()  # seconds
    day = models.IntegerField()  # since 1970
    points = models.BinaryField()


class ChangedDay(models.Model):
    """Its rollups are out of date."""

    pk = models.CompositePrimaryKey("history", "day")
    history = models.ForeignKey(History, DO_NOTHING, db_index=False, db_constraint=False)
    day = models.IntegerField()


class Command(models.Model):
    transformer = models.ForeignKey(Transformer, CASCADE)
    key = models.TextField(unique=True)  # its id
    record = models.TextField()
    made_at = models.FloatField()
    expires = models.FloatField()
    sent_at = models.FloatField(null=True)  # noted before it goes, so null means that it cannot have run
    tries = models.IntegerField(default=0)
    outcome = models.TextField(null=True)
    error = models.TextField(null=True)
    must_insist = models.BooleanField(db_default=False)

    class Meta:
        indexes = [models.Index(fields=["id"], condition=Q(outcome=None), name="command_open")]


class Outgoing(models.Model):
    """A message about a laboratory-only transformer, until the broker has it."""

    topic = models.TextField()
    payload = models.BinaryField()
    retain = models.BooleanField()
