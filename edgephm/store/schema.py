"""The tables, as the steps that build them. A released step never changes: a new format is a new step."""

import sqlite3
from collections.abc import Callable

from edgephm.store import format_2

APPLICATION_ID = 0x4550484D  # "EPHM"

MIGRATIONS: tuple[str | Callable[[sqlite3.Connection], None], ...] = (
    """
    CREATE TABLE transformers (
        id INTEGER PRIMARY KEY,  -- history hangs on this, so that it follows a rename
        name TEXT NOT NULL,
        configured INTEGER NOT NULL,
        source TEXT,
        state BLOB,
        poll_memory BLOB,
        turns INTEGER NOT NULL  -- how many readings have been assessed as they came
    );
    CREATE TABLE readings (
        transformer INTEGER NOT NULL,
        time REAL NOT NULL,
        packed_values BLOB NOT NULL,  -- little-endian doubles, in the order of QUANTITIES
        lab INTEGER NOT NULL,
        doubtful_time INTEGER NOT NULL,
        invalid BLOB,  -- JSON
        turn INTEGER,  -- its place among those assessed as they came; null if imported or late
        assessed_time REAL,  -- where that was not `time`, as the monitor's clock was wrong
        PRIMARY KEY (transformer, time, packed_values)
    ) WITHOUT ROWID;
    CREATE TABLE events (
        sequence INTEGER PRIMARY KEY,
        transformer INTEGER NOT NULL,
        record BLOB NOT NULL,  -- JSON
        unsent_topic TEXT  -- null once the broker has taken it
    );
    CREATE INDEX events_by_transformer ON events (transformer);
    CREATE INDEX events_unsent ON events (unsent_topic) WHERE unsent_topic IS NOT NULL;
    CREATE TABLE actions (
        sequence INTEGER PRIMARY KEY,
        transformer INTEGER NOT NULL,
        record BLOB NOT NULL  -- JSON
    );
    CREATE TABLE reading_messages (
        sequence INTEGER PRIMARY KEY,
        topic TEXT NOT NULL,
        payload BLOB NOT NULL,
        retain INTEGER NOT NULL
    );
    -- Small sets: ids of commands that have run, names that have retained topics, notices awaiting an operator.
    CREATE TABLE marks (
        kind TEXT NOT NULL,
        mark TEXT NOT NULL,
        PRIMARY KEY (kind, mark)
    ) WITHOUT ROWID;
    """,
    format_2.migrate,
    """
    -- Readings that a person has withdrawn. They share the journal's sequence.
    CREATE TABLE voided (
        sequence INTEGER PRIMARY KEY,
        transformer INTEGER NOT NULL,
        time REAL NOT NULL,
        packed_values BLOB NOT NULL,
        lab INTEGER NOT NULL,
        doubtful_time INTEGER NOT NULL,
        invalid BLOB,
        moved_to REAL
    );
    CREATE INDEX voided_by_time ON voided (transformer, time);
    CREATE INDEX actions_by_transformer ON actions (transformer);
    CREATE INDEX events_of_gassing ON events (transformer, time) WHERE instr(record, '"alarm":"gassing"');
    -- The places in the journal that are news for the control room.
    CREATE TABLE scada_queue (
        sequence INTEGER PRIMARY KEY,
        transition BLOB  -- MessagePack; null for a reading
    );
    """,
)
