"""The step from format 1: one journal for readings, events and actions, and alarm state that is saved by name.

Like every released step it never changes, so it spells out both formats and imports neither.
"""

import logging
import math
import sqlite3
import time
import zlib
from datetime import datetime
from typing import Any

import msgspec
import numpy as np

from edgephm.times import DAY, EARLIEST_TRUE_TIME, MINUTE

_TABLES = """
CREATE TABLE transformers (
    id INTEGER PRIMARY KEY,  -- history hangs on this, so that it follows a rename
    name TEXT NOT NULL,
    configured INTEGER NOT NULL,
    source TEXT,
    renamed_from TEXT,
    durable BLOB,  -- MessagePack, by field names: what people were told, and what they did
    learned BLOB,  -- a cache, which the readings can rebuild
    poll_memory BLOB
);
-- The next three tables share one sequence, the journal: the order in which their rows were stored.
CREATE TABLE readings (
    sequence INTEGER PRIMARY KEY,
    transformer INTEGER NOT NULL,
    time REAL NOT NULL,
    packed_values BLOB NOT NULL,  -- little-endian doubles, for as many of QUANTITIES as there then were
    lab INTEGER NOT NULL,
    doubtful_time INTEGER NOT NULL,
    invalid BLOB,  -- JSON
    moved_to REAL  -- the time at which it is judged, where its own cannot be right
);
CREATE TABLE events (
    sequence INTEGER PRIMARY KEY,
    transformer INTEGER NOT NULL,
    time REAL NOT NULL,
    record BLOB NOT NULL,  -- JSON
    topic TEXT  -- null if it is not for MQTT
);
CREATE TABLE actions (
    sequence INTEGER PRIMARY KEY,
    transformer INTEGER NOT NULL,
    record BLOB NOT NULL  -- JSON
);
-- How far each consumer has got in the journal.
CREATE TABLE cursors (consumer TEXT PRIMARY KEY, sequence INTEGER NOT NULL) WITHOUT ROWID;
-- A monitor's readings, summarised.
CREATE TABLE reading_rollups (
    transformer INTEGER NOT NULL,
    width INTEGER NOT NULL,  -- seconds; a day is a whole number of them
    start INTEGER NOT NULL,
    point BLOB NOT NULL,  -- zlib of little-endian doubles, for as many of QUANTITIES as there then were
    PRIMARY KEY (transformer, width, start)
) WITHOUT ROWID;
-- The days since 1970 whose rollups are out of date, in the order in which they became so.
CREATE TABLE reading_changes (transformer INTEGER NOT NULL, day INTEGER NOT NULL, UNIQUE (transformer, day))
"""
_INDEXES = """
CREATE INDEX readings_by_time ON readings (transformer, time);
CREATE INDEX readings_apart ON readings (transformer, lab, coalesce(moved_to, time)) WHERE lab OR moved_to IS NOT NULL;
CREATE INDEX events_by_time ON events (transformer, time);
CREATE INDEX events_by_topic ON events (topic) WHERE topic IS NOT NULL
"""
_DAY_CHANGED = """
INSERT OR IGNORE INTO reading_changes SELECT {0}.transformer, CAST({0}.time AS INTEGER) / 86400
{1} WHERE NOT {0}.lab AND {0}.time >= 0;
"""
_TRIGGERS = {"INSERT": ["new"], "UPDATE": ["old", "new"], "DELETE": ["old"]}
_REBUILT = ("transformers", "readings", "events", "actions")

# The parts of format 1's packed detector that people had been told of, at their offsets.
_CHANNEL: Any = {
    "names": ["count", "latest", "standing"],
    "formats": ["i4", "f4", "i1"],
    "offsets": [8, 12, 49],
    "itemsize": 51,
}
_EPISODE: Any = {
    "names": ["announced_at", "severity", "fault", "unconfirmed", "acetylene", "quiet_for", "baseline", "since",
              "start", "mix"],
    "formats": ["f8", "i1", "i1", "i1", "i1", "f4", "5f4", "f8", "7f4", "5f4"],
    "offsets": [0, 8, 9, 10, 11, 19, 31, 96, 118, 202],
    "itemsize": 222,
}  # fmt: skip
_MEMORY: Any = {
    "names": ["started_at", "watched_for", "sensor", "channels", "episode", "before_leap"],
    "formats": ["f8", "f4", "i1", (np.dtype(_CHANNEL), 8), np.dtype(_EPISODE), np.dtype(_EPISODE)],
    "offsets": [8, 32, 52, 54, 2394, 2616],
    "itemsize": 2838,
}
_LEAST_RISE = (5.5, 3, 3, 2, 1.2)
_UNCONFIRMED, _ACTIVE, _SUBSIDING = 1, 2, 3
_FAULTS = (None, "PD", "D1", "D2", "T1", "T2", "T3")
_SENSOR_SOURCES = {"lab": "comparison", "gateway": "clock"}

log = logging.getLogger(__name__)


def migrate(connection: sqlite3.Connection) -> None:
    run = connection.execute
    for table in _REBUILT:
        run(f"ALTER TABLE {table} RENAME TO old_{table}")
    # Indexes come first: made afterwards, they would be sorted in a temporary file.
    for statement in f"{_TABLES};\n{_INDEXES}".split(";\n"):
        run(statement)
    # Format 1 kept no order between its tables, so the journal begins with each of them in turn.
    for number, name, configured, source, state, polled in run(
        "SELECT id, name, configured, source, state, poll_memory FROM old_transformers"
    ).fetchall():
        judged_to = _copy_readings(connection, number)
        row = (number, name, configured, source, state and _durable(name, state, judged_to), _inputs(polled))
        run("INSERT INTO transformers VALUES (?, ?, ?, ?, NULL, ?, NULL, ?)", row)
    (end,) = run("SELECT coalesce(max(sequence), 0) FROM readings").fetchone()
    run("INSERT INTO actions SELECT sequence + ?, transformer, record FROM old_actions", (end,))
    (end,) = run("SELECT coalesce(max(sequence), ?) FROM actions", (end,)).fetchone()
    events = run("SELECT sequence + ?, transformer, record, unsent_topic FROM old_events", (end,))
    rows = ((place, owner, _time_of(record), record, topic) for place, owner, record, topic in events)
    connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", rows)
    for table in _REBUILT:
        run(f"DROP TABLE old_{table}")
    # Triggers come last: with one, the copy would go through a temporary file.
    run(_DAY_CHANGED.format("readings", "FROM readings"))
    for change, versions in _TRIGGERS.items():
        body = "".join(_DAY_CHANGED.format(version, "") for version in versions)
        run(f"CREATE TRIGGER readings_{change.lower()} AFTER {change} ON readings BEGIN {body} END")


def _inputs(polled: bytes | None) -> bytes | None:
    """Format 1 had one input for each transformer, the monitor, whose label is empty."""
    return msgspec.msgpack.encode({"inputs": {"": {"memory": polled}}}) if polled else None


def _time_of(event: bytes) -> float:
    return datetime.fromisoformat(msgspec.json.decode(event)["time"]).timestamp()


def _copy_readings(connection: sqlite3.Connection, transformer: int) -> float:
    """Give each reading a time that keeps the order in which it was judged. Return the last, if any had to move."""
    run, now = connection.execute, time.time()
    (first,) = run("SELECT coalesce(max(sequence), 0) FROM readings").fetchone()
    own = "FROM old_readings WHERE transformer = ?"
    columns = "transformer, time, packed_values, lab, doubtful_time, invalid"
    moved = "coalesce(assessed_time, CASE WHEN time > ? THEN ? END)"  # from the future, and never judged
    horizon = now + 15 * MINUTE if now > EARLIEST_TRUE_TIME else math.inf
    run(
        f"INSERT INTO readings SELECT NULL, {columns}, {moved} {own} ORDER BY time, packed_values",
        (horizon, now, transformer),
    )
    if not run(f"SELECT 1 {own} AND doubtful_time AND turn", (transformer,)).fetchone():
        return -math.inf
    numbered = f"SELECT row_number() OVER (ORDER BY time, packed_values) AS place, time, assessed_time, turn, lab {own}"
    in_turn = f"SELECT place, coalesce(assessed_time, time) FROM ({numbered}) WHERE turn AND NOT lab ORDER BY turn"
    last = claimed_before = -math.inf
    for place, claimed in run(in_turn, (transformer,)):
        if claimed >= last:
            last = claimed
        else:
            last += min(max(claimed - claimed_before, 1e-3), DAY)
            run("UPDATE readings SET moved_to = ? WHERE sequence = ?", (last, first + place))
        claimed_before = claimed
    return last


def _durable(name: str, state: bytes, judged_to: float) -> bytes:
    try:
        return msgspec.msgpack.encode(_converted(msgspec.msgpack.decode(state), judged_to))
    except (msgspec.DecodeError, ValueError, TypeError, LookupError, AttributeError) as error:
        log.warning("the alarm state of %s is damaged: %r", name, error)
        return b"damaged"


def _converted(state: Any, judged_to: float) -> dict[str, object]:
    alarms, knowledge = state["panel"]["lives"], state["knowledge"]
    for kind, alarm in alarms.items():
        for finding in filter(None, [*alarm.get("causes", {}).values(), alarm.get("shown")]):
            finding["rising"] = True  # until a reading says otherwise
            finding["possibly"] = "Possibly " in finding["message"]
            if kind == "sensor":
                finding["source"] = _SENSOR_SOURCES.get(finding["source"], finding["source"])
        alarm["causes"] = {finding["source"]: finding for finding in alarm.get("causes", {}).values()}
    gassing = alarms.get("gassing", {}).get("causes", {})

    detectors, cadence = {}, knowledge.get("cadence", {})
    if lab := knowledge.get("lab"):
        detectors["lab"] = {"standing": _of_samples(lab, gassing.get("lab")), "pace": {"last": lab["latest"][-1][0]}}
    if cadence.get("last_time") is not None:
        last, unmarked = max(cadence["last_time"], judged_to), knowledge.get("unmarked", {})
        if len(unmarked.get("latest", ())) > 1:
            standing = _of_samples(unmarked, gassing.get("monitor"))
        else:
            standing = _of_monitor(knowledge["monitor"], last, last - cadence["last_time"] - cadence["correction"])
        pace = {"last": last, "gaps": cadence["gaps"], "interval": cadence["interval"]}
        wrong = "clock" in alarms.get("sensor", {}).get("causes", ())
        lead = last - cadence["last_time"]
        clocks = {"lead": lead, "inputs": {(0, True): {"last": last, "lead": lead, "wrong": 2 * wrong}}}
        detectors["monitor"] = {"standing": standing, "pace": pace, "clocks": clocks}
    return {
        "alarms": {"events": state["panel"]["events"], "states": alarms},
        "detectors": detectors,
        "rebaselines": [{"time": at, "work": work} for at, work in state["marks"]],
    }


def _of_monitor(packed: bytes, last: float, shift: float) -> dict[str, object]:
    """`shift` turns the times in `packed` into judged times."""
    if zlib.crc32(packed[:-4]).to_bytes(4) != packed[-4:]:
        raise ValueError("its checksum is wrong")
    (memory,) = np.frombuffer(packed[:-4], np.dtype(_MEMORY))
    levels = [latest if count else math.nan for count, latest, _ in memory["channels"].tolist()]

    def episode(old: Any) -> dict[str, object]:
        baseline = [*old["baseline"].tolist(), *old["start"][5:].tolist()]
        return _episode(
            int(old["severity"]), float(old["since"]) + shift, baseline, old["mix"].tolist(), levels, last
        ) | {
            "fault": int(old["fault"]),
            "acetylene": int(old["acetylene"]),
            "quiet_for": float(old["quiet_for"]),
            "advanced_at": last - float(old["quiet_for"]),
            **({"state": _SUBSIDING} if old["severity"] and old["quiet_for"] >= 7 * DAY else {}),
        }

    episodes = {"episode": episode(memory["episode"])}
    if memory["episode"]["unconfirmed"]:  # its gas is yet to be judged, so none is accepted
        episodes["episode"]["state"] = _UNCONFIRMED
        episodes["confirmed"] = episode(memory["before_leap"]) | {"ended_at": -math.inf}
    return episodes | {
        "watched_since": last - float(memory["watched_for"]),
        "started_at": float(memory["started_at"]) + shift,
        "levels": _conditions(memory["channels"]["standing"].tolist(), levels, last),
        "sensor": {"severity": int(memory["sensor"]), "called_at": last},
        "troubles": -1,  # people know of them all
    }


def _of_samples(samples: Any, cause: Any) -> dict[str, object]:
    kept, spell = samples["latest"], samples.get("spell")
    last, columns = kept[-1][0], zip(*(levels for _, levels in reversed(kept)), strict=True)
    levels = [next((level for level in column if level >= 0), math.nan) for column in columns]
    episode = _episode(0, last, levels[:7], [0.0] * 5, levels, last)
    if spell and cause:
        onset, baseline = spell["baseline"]
        episode = _episode(spell["severity"], onset, baseline[:7], spell["mix"], levels, last)
        episode |= {"fault": _FAULTS.index(cause.get("fault")), "acetylene": int(cause.get("acetylene", False))}
    conditions = _conditions(samples.get("grades") or [0] * len(levels), levels, last)
    return {"watched_since": kept[0][0], "episode": episode, "levels": conditions}


def _episode(
    severity: int, onset: float, baseline: list[float], mix: list[float], levels: list[float], last: float
) -> dict[str, object]:
    """People count as told of the present gas, so that the upgrade itself calls nobody."""
    lead = max(range(5), key=lambda gas: mix[gas] / _LEAST_RISE[gas] if mix[gas] > 0 else 0.0)
    return {
        "state": _ACTIVE if severity else 0,
        "severity": severity,
        "rule": -1,
        "lead": lead,
        "named_at_size": sum(ppm / least for ppm, least in zip(mix, _LEAST_RISE, strict=False) if ppm > 0),
        "onset": onset if severity else last,
        "baseline": baseline,
        "known_at": [last] * 5,
        **dict.fromkeys(("called_at", "advanced_at", "ended_at"), last),
        **dict.fromkeys(("told", "known", "accepted", "peak"), levels[:5]),
    }


def _conditions(grades: list[int], levels: list[float], last: float) -> list[dict[str, object]]:
    return [{"severity": grade, "told": level, "called_at": last} for grade, level in zip(grades, levels, strict=True)]
