"""`edgephm watch`."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgephm.cli.options import ConfigOption, Format
from edgephm.config.location import DEFAULT_CONFIG
from edgephm.errors import InputError
from edgephm.times import MINUTE, parse_duration

if TYPE_CHECKING:
    from edgephm.config.network import BrokerSettings
    from edgephm.daemon.systemd import SummarisingHandler
    from edgephm.fleet.state import Fleet
    from edgephm.fleet.watcher import Watcher
    from edgephm.records.event import Event

_COLUMNS = ("time", "gateway", "transformer", "alarm", "event", "severity", "fault", "message", "advice", "by", "id")
_broker = partial(typer.Option, rich_help_panel="Broker (these override the configuration's)")
_notifying = partial(typer.Option, rich_help_panel="Notifying someone")

_Printers = tuple[Callable[["Event"], None], Callable[["Fleet"], None] | None]


class Protocol(StrEnum):
    MQTT_5 = "5"
    MQTT_3 = "3.1.1"


def watch(
    config: ConfigOption = None,
    gateway: Annotated[str | None, typer.Option(metavar="NAME", help="Follow this gateway only.")] = None,
    fleet: Annotated[bool, typer.Option("--fleet", help="Follow every gateway, not just the configuration's.")] = False,
    output: Annotated[
        Format | None, typer.Option("--format", help="A table on a terminal and JSON lines otherwise, by default.")
    ] = None,
    offline_after: Annotated[str, typer.Option(metavar="TIME", help="Report a gateway away for this long.")] = "5s",
    host: Annotated[str | None, _broker(metavar="NAME", help="Its name or address.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, _broker(metavar="N", help="Its port.", show_default="1883, or 8883 with TLS")] = None,
    protocol: Annotated[Protocol | None, _broker(help="The version of MQTT.", show_default="5")] = None,
    tls: Annotated[bool | None, _broker(help="Encrypt the connection.", show_default="on, except on loopback")] = None,
    ca_file: Annotated[Path | None, _broker(metavar="FILE", help="A private certificate authority.")] = None,
    cert_file: Annotated[Path | None, _broker(metavar="FILE", help="A client certificate.")] = None,
    key_file: Annotated[Path | None, _broker(metavar="FILE", help="Its key.")] = None,
    username: Annotated[str | None, _broker(metavar="NAME", help="The account.")] = None,
    password_file: Annotated[Path | None, _broker(metavar="FILE", help="Holds its password.")] = None,
    session: Annotated[str | None, _broker(metavar="NAME", help="Have events kept while watch is away.")] = None,
    command: Annotated[
        str | None,
        _notifying("--exec", metavar="CMD", help="Run for each annunciation, with its JSON on standard input."),
    ] = None,
    repeat: Annotated[str, _notifying(metavar="TIME", help="Between reminders of a critical alarm.")] = "15m",
    exec_timeout: Annotated[str, _notifying(metavar="TIME", help="When to kill CMD and try again.")] = "60s",
    memory: Annotated[
        Path | None, _notifying(metavar="FILE", help="Record notifications here, so that a restart repeats none.")
    ] = None,
) -> None:
    """Follow the alarms of one gateway or a fleet, and notify someone."""
    import asyncio

    from edgephm.broker.client import Broker
    from edgephm.daemon.systemd import start_logging
    from edgephm.fleet.notifier import Delivered, Notifier
    from edgephm.fleet.watcher import Watcher

    flags = {"host": host, "port": port, "protocol": protocol, "tls": tls, "username": username}
    files = {"ca_file": ca_file, "cert_file": cert_file, "key_file": key_file, "password_file": password_file}
    settings, followed = _broker_settings(
        config, {key: flag for key, flag in (flags | files).items() if flag is not None}
    )
    if gateway is not None and fleet:
        raise InputError("give either --gateway or --fleet")
    if gateway is not None or fleet:
        followed = None if gateway is None else _gateway_name(gateway)
    if command is not None and not command.strip():
        raise InputError("--exec is empty, so nobody would be notified")
    broker, patience = Broker(settings), seconds("--offline-after", offline_after, least=0)
    timeout, interval = seconds("--exec-timeout", exec_timeout), seconds("--repeat", repeat)
    logs = start_logging()
    notifier = Notifier(command, timeout, interval, Delivered(memory)) if command else None
    with printers(output or (Format.TABLE if sys.stdout.isatty() else Format.JSONL)) as (show, draw):
        watcher = partial(
            Watcher, broker, followed, show, draw, notifier=notifier, offline_after=patience, session=session
        )
        asyncio.run(_until_stopped(watcher, logs))


def _broker_settings(config: Path | None, flags: dict[str, object]) -> tuple["BrokerSettings", str | None]:
    """Return the broker, and the configuration's gateway. Broker flags alone never pick up the installed file."""
    from edgephm.config.loading import load_settings
    from edgephm.config.network import BrokerSettings
    from edgephm.config.section import validated

    known, gateway = {}, None
    if config or (not flags and DEFAULT_CONFIG.exists()):
        settings = load_settings(config)
        if not settings.mqtt and not flags:
            raise InputError(f"{config or DEFAULT_CONFIG} has no [mqtt] table; add one, or give --host")
        gateway = settings.gateway
        if settings.mqtt:
            replaced = {"password", "password_credential"} if "password_file" in flags else set()
            known = settings.mqtt.model_dump(include=BrokerSettings.model_fields.keys() - replaced)
    return validated(BrokerSettings, known | flags, Path("the broker's flags")), gateway


def _gateway_name(name: str) -> str:
    from edgephm.config.section import validated
    from edgephm.config.settings import Settings

    return validated(Settings, {"gateway": name}, Path("the flags")).gateway


def seconds(flag: str, text: str, least: float = 0.1) -> float:
    """Read a flag's duration; a bare number is seconds."""
    try:
        duration = parse_duration(f"{text}s" if text[-1:].isdecimal() else text)
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None
    if duration < least:
        raise InputError(f"{flag} should be at least {least} s")
    return duration


@contextlib.contextmanager
def printers(output: Format, caption: str = "") -> Iterator[_Printers]:
    """Yield a Watcher's `show` and `draw` for this format."""
    from edgephm.cli.printing import print_records, write
    from edgephm.outputs.text import csv_line

    if output is Format.TABLE:
        from edgephm.cli.live import LiveView

        with LiveView(caption) as view:
            yield view.show, view.draw if sys.stdout.isatty() else None
    elif output is Format.JSONL:
        yield (lambda event: print_records([event], output, _COLUMNS)), None
    else:
        from msgspec import to_builtins

        print_records([], output, _COLUMNS)
        yield (lambda event: write([f"{csv_line(map(to_builtins(event).get, _COLUMNS))}\n".encode()])), None


async def _until_stopped(make_watcher: Callable[[], "Watcher"], logs: "SummarisingHandler") -> None:
    import asyncio
    import signal

    watching = asyncio.create_task(make_watcher().run())
    for stop in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(stop, watching.cancel)
    while not watching.done():
        await asyncio.wait([watching], timeout=MINUTE)
        logs.summarise(time.time())
    if not watching.cancelled():
        watching.result()
