"""`edgephm status`."""

import msgspec
import typer

from edgephm.cli.options import ConfigOption, Format, FormatOption
from edgephm.cli.printing import print_records, tell
from edgephm.config.location import state_dir
from edgephm.daemon.requests import NotRunningError, Status, ask
from edgephm.errors import InputError
from edgephm.outputs.text import printable
from edgephm.records.status import DeliveryStatus, GatewayStatus, TransformerStatus
from edgephm.records.summary import worst_first
from edgephm.times import spoken

_TRANSFORMER_COLUMNS = ("transformer", "severity", "fault", "alarms", "data_age", "counters", "state", "reason")
_FOR_PEOPLE = ("transformer", "state", "fault", "alarms", "data_age", "reason")
_ALARM_COLUMNS = ("transformer", "alarm", "state", "severity", "since", "message")
_MOST_TOPICS_SHOWN = 12


def status(config: ConfigOption = None, output: FormatOption = Format.TABLE) -> None:
    """Show the running daemon's transformers, worst first, alarms and outbox. Exits 1 if it is down or stuck."""
    try:
        gateway = msgspec.json.decode(ask(state_dir(config), Status()), type=GatewayStatus)
    except NotRunningError as error:
        tell(f"edgephm: {error}")
        raise typer.Exit(1) from None
    except msgspec.ValidationError:
        raise InputError("the daemon is of another version than this command; restart it") from None
    if output is not Format.JSONL:  # programs may rely on the configuration's order there
        gateway.transformers.sort(key=lambda each: worst_first(each.summary))
    if output is Format.JSONL:
        print_records([gateway], output, ())
    elif output is Format.CSV:
        print_records(
            (_row(each) | {"data_age": each.age} for each in gateway.transformers), output, _TRANSFORMER_COLUMNS
        )
    else:
        _print_for_people(gateway)
    raise typer.Exit(0 if gateway.healthy else 1)


def _print_for_people(gateway: GatewayStatus) -> None:
    health = "running" if gateway.healthy else "STUCK, started"
    print(f"Gateway {gateway.gateway}: edgephm {gateway.version}, {health} for {spoken(gateway.uptime)}")
    for section, connected in gateway.brokers.items():
        print(f"Broker [{section}]: {'connected' if connected else 'NOT CONNECTED'}")
    print(f"Outbox: {gateway.outbox} waiting. {_counts(gateway.counters)}")
    if gateway.delivery:
        _print_delivery(gateway.delivery)
    for problem in gateway.problems:
        print(f"Problem: {printable(problem)}")
    print()
    print_records(map(_row, gateway.transformers), Format.TABLE, _FOR_PEOPLE)
    if counted := [row for row in map(_row, gateway.transformers) if row["counters"]]:
        print()
        print_records(counted, Format.TABLE, ("transformer", "counters"))
    if alarms := gateway.every_alarm:
        print()
        print_records(alarms, Format.TABLE, _ALARM_COLUMNS)
    for alarm in alarms:
        if alarm.active and alarm.severity != "advisory" and alarm.advice:
            print(f"\nAdvice on {alarm.transformer} {alarm.alarm}: {printable(alarm.advice)}")


def _print_delivery(delivery: DeliveryStatus) -> None:
    pace = f", slowed to {delivery.pace} messages a second" if delivery.pace else ""
    print(f"Delivery: {'flowing' if delivery.flowing else 'HELD UP'}{pace}. Events waiting: {delivery.events_waiting}")
    for topic, reason in sorted(delivery.set_aside.items())[:_MOST_TOPICS_SHOWN]:
        print(f"  Set aside: {topic} ({printable(reason)})")
    if (hidden := len(delivery.set_aside) - _MOST_TOPICS_SHOWN) > 0:
        print(f"  and {hidden} more, which --format jsonl lists")


def _row(transformer: TransformerStatus) -> dict[str, object]:
    return {
        "transformer": transformer.name,
        "state": transformer.state,
        "severity": transformer.severity,
        "fault": transformer.fault,
        "alarms": [alarm.alarm for alarm in transformer.alarms if alarm.active] or "none",
        "data_age": "no data" if transformer.age is None else spoken(transformer.age),
        "counters": _counts(transformer.counters),
        "reason": transformer.summary.reason,
    }


def _counts(counters: dict[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in counters.items() if count)
