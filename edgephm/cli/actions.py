"""The operator's commands."""

import os
import time
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

from edgephm.cli.options import EVENT_COLUMNS, ConfigOption, Format, FormatOption
from edgephm.cli.printing import print_records, tell
from edgephm.daemon.requests import Act
from edgephm.daemon.writer import open_writer
from edgephm.errors import InputError
from edgephm.records.event import GATEWAY, Action, ActionName, Event, Kind, Severity
from edgephm.times import as_datetime, parse_duration, parse_iso

Name = Annotated[str, typer.Argument(metavar="TRANSFORMER", help="A transformer, or `gateway`.", show_default=False)]
By = Annotated[str, typer.Option(metavar="NAME", help="Your name for the logbook, which also has your account.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the logbook.")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="For the logbook.")]
For = Annotated[str, typer.Option("--for", metavar="DURATION", help="How long, such as 8h or 7d.")]
Insist = Annotated[bool, typer.Option("--insist", help="Even if a critical alarm's gas is still rising.")]
End = Annotated[bool, typer.Option("--end", help="End it now instead.")]


def ack(
    transformer: Name,
    alarm: Annotated[Kind | None, typer.Argument(metavar="ALARM", help="By default, all its alarms.")] = None,
    event: Annotated[str | None, typer.Option(metavar="ID", help="Only if this is still the alarm's event.")] = None,
    note: Note = None,
    by: By = "",
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Acknowledge an alarm. If it escalates, it needs acknowledging again."""
    action = Action(action="ack", transformer=transformer, by=by, time=now(), alarm=alarm, event=event, note=note)
    do(action, config, output)


def shelve(
    transformer: Name,
    alarm: Annotated[Kind, typer.Argument(metavar="ALARM", help="Its kind, such as level.", show_default=False)],
    reason: Reason = None,
    duration: For = "1d",
    end: End = False,
    insist: Insist = False,
    by: By = "",
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Silence one alarm for a while. An escalation breaks through."""
    action = Action(
        action="unshelve", transformer=transformer, by=by, time=now(), alarm=alarm, reason=reason, insist=insist
    )
    do(action if end else msgspec.structs.replace(action, action="shelve", until=_after(duration)), config, output)


def service(
    transformer: Name,
    reason: Reason = None,
    duration: For = "1d",
    end: End = False,
    insist: Insist = False,
    by: By = "",
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Take a transformer's alarms out of service during work on it. Critical acetylene still alarms."""
    action = Action(action="return", transformer=transformer, by=by, time=now(), reason=reason, insist=insist)
    do(action if end else msgspec.structs.replace(action, action="service", until=_after(duration)), config, output)


def rebaseline(
    transformer: Name,
    reason: Annotated[
        Literal["degassed", "replaced", "calibrated", "cooling"] | None,
        typer.Option(help="The oil was degassed, the monitor replaced or calibrated, or the cooling changed for good."),
    ] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When that was, in ISO 8601; by default now.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last rebaseline.")] = False,
    insist: Insist = False,
    by: By = "",
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Start a transformer's baselines afresh after work on the oil, the monitor or the cooling."""
    from edgephm.config.loading import load_settings

    when = as_datetime(parse_iso(at, load_settings(config).zone)) if at else None
    name: ActionName = "undo-rebaseline" if undo else "rebaseline"
    do(
        Action(action=name, transformer=transformer, by=by, time=now(), reason=reason, at=when, insist=insist),
        config,
        output,
    )


def send_test_alarm(
    transformer: Name = GATEWAY,
    severity: Annotated[Severity, typer.Option(help="How severe it is to look.")] = "warning",
    by: By = "",
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Send a `test` alarm the whole way, to prove that it reaches people."""
    do(Action(action="test-alarm", transformer=transformer, by=by, time=now(), severity=severity), config, output)


def now() -> datetime:
    return as_datetime(round(time.time(), 3))


def _after(duration: str) -> datetime:
    try:
        return as_datetime(round(time.time() + parse_duration(duration), 3))
    except (ValueError, OverflowError):
        raise InputError(f"--for {duration} is too long") from None


def do(action: Action, config: Path | None, output: Format) -> None:
    action = msgspec.structs.replace(action, by=action.by or os.environ.get("SUDO_USER", ""))
    try:
        msgspec.json.encode(action)
    except UnicodeEncodeError:
        raise InputError("the text is not valid UTF-8; check the terminal's encoding") from None
    with open_writer(config) as writer:
        events = msgspec.json.decode(writer.write(Act(action)), type=list[Event])
    if output is Format.TABLE and action.action in ("service", "return"):  # which have an event for every kind
        events = [event for event in events if event.annunciates]
        tell(f"{action.transformer} is {'out of' if action.action == 'service' else 'back in'} service.")
    elif not events:
        tell("Noted." if action.action == "note" else "Done; no alarm changed.")
    print_records(events, output, EVENT_COLUMNS)
    if not writer.is_daemon:
        tell("The daemon is not running: this is stored, and is published when it starts.")
