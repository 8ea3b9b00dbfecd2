"""`edgephm watch`."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgephm.cli.options import ConfigOption, Format
from edgephm.config.location import DEFAULT_CONFIG
from edgephm.errors import InputError
from edgephm.times import MINUTE, parse_duration

if TYPE_CHECKING:
    from edgephm.config.mqtt import BrokerSettings
    from edgephm.outputs.watch.fleet import Fleet
    from edgephm.outputs.watch.watcher import Watcher
    from edgephm.records.event import Event

_COLUMNS = ("time", "gateway", "transformer", "alarm", "event", "severity", "fault", "message", "advice", "by", "id")
_BROKER, _CALLS = "Broker (these override the configuration's)", "Calling someone"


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
    offline_after: Annotated[
        str, typer.Option(metavar="TIME", help="How long a gateway may be away unreported.")
    ] = "5s",
    host: Annotated[str | None, typer.Option(show_default="127.0.0.1", rich_help_panel=_BROKER)] = None,
    port: Annotated[int | None, typer.Option(show_default="1883, or 8883 with TLS", rich_help_panel=_BROKER)] = None,
    protocol: Annotated[Protocol | None, typer.Option(show_default="5", rich_help_panel=_BROKER)] = None,
    tls: Annotated[bool | None, typer.Option(show_default="on, except on loopback", rich_help_panel=_BROKER)] = None,
    ca_file: Annotated[Path | None, typer.Option(rich_help_panel=_BROKER)] = None,
    cert_file: Annotated[Path | None, typer.Option(rich_help_panel=_BROKER)] = None,
    key_file: Annotated[Path | None, typer.Option(rich_help_panel=_BROKER)] = None,
    username: Annotated[str | None, typer.Option(rich_help_panel=_BROKER)] = None,
    password_file: Annotated[Path | None, typer.Option(rich_help_panel=_BROKER)] = None,
    session: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Have the broker keep events while watch is away.", rich_help_panel=_BROKER),
    ] = None,
    command: Annotated[
        str | None,
        typer.Option(
            "--exec",
            metavar="CMD",
            help="Run this for each annunciation, with the event as JSON on standard input, until it exits 0.",
            rich_help_panel=_CALLS,
        ),
    ] = None,
    repeat: Annotated[
        str,
        typer.Option(
            metavar="TIME", help="Between calls for an unacknowledged critical alarm.", rich_help_panel=_CALLS
        ),
    ] = "15m",
    exec_timeout: Annotated[
        str, typer.Option(metavar="TIME", help="When to kill CMD and try again.", rich_help_panel=_CALLS)
    ] = "60s",
    memory: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Note calls here, so that a restart repeats none.", rich_help_panel=_CALLS),
    ] = None,
) -> None:
    """Follow the alarms of one gateway or a fleet, and call someone."""
    import asyncio

    from edgephm.broker.client import Broker
    from edgephm.outputs.watch.bell import Bell, Delivered
    from edgephm.outputs.watch.watcher import Watcher

    flags = {"host": host, "port": port, "protocol": protocol, "tls": tls, "username": username}
    files = {"ca_file": ca_file, "cert_file": cert_file, "key_file": key_file, "password_file": password_file}
    settings, own_gateway = _broker_settings(
        config, {key: flag for key, flag in (flags | files).items() if flag is not None}
    )
    if gateway and fleet:
        raise InputError("give either --gateway or --fleet")
    if command is not None and not command.strip():
        raise InputError("--exec is empty, so nobody would be called")
    followed = None if fleet else _gateway_name(gateway) if gateway is not None else own_gateway
    broker, patience = Broker(settings), seconds("--offline-after", offline_after, least=0)
    timeout, interval = seconds("--exec-timeout", exec_timeout), seconds("--repeat", repeat)
    bell = Bell(command, timeout, interval, Delivered(memory)) if command else None
    with printers(output or (Format.TABLE if sys.stdout.isatty() else Format.JSONL)) as (show, draw):
        asyncio.run(
            _until_stopped(
                lambda: Watcher(broker, followed, show, draw, bell=bell, offline_after=patience, session=session)
            )
        )


def _broker_settings(config: Path | None, flags: dict[str, object]) -> tuple["BrokerSettings", str | None]:
    """Return the broker, and the configuration's gateway. Broker flags alone never pick up the installed file."""
    from edgephm.config.loading import load_settings
    from edgephm.config.mqtt import BrokerSettings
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
def printers(
    output: Format, caption: str = ""
) -> Iterator[tuple[Callable[["Event"], None], Callable[["Fleet"], None] | None]]:
    """Yield a Watcher's `show` and `draw` for this format."""
    from edgephm.cli.printing import csv_line, print_records, write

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


async def _until_stopped(make_watcher: Callable[[], "Watcher"]) -> None:
    import asyncio
    import signal

    from edgephm.daemon.logs import start_logging

    logs = start_logging()
    watching = asyncio.create_task(make_watcher().run())
    for stop in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(stop, watching.cancel)
    while not watching.done():
        await asyncio.wait([watching], timeout=MINUTE)
        logs.summarise(time.time())
    if not watching.cancelled():
        watching.result()
