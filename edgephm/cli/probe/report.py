"""Prints what `probe` finds of each input and of the broker, in the layout that every protocol's probe uses."""

import pkgutil
import shutil
import sys
import textwrap
from collections.abc import Collection, Iterable

from edgephm.broker.client import Broker
from edgephm.config.inputs import INPUT_PROTOCOLS, split_input
from edgephm.config.settings import Settings
from edgephm.errors import InputError, did_you_mean
from edgephm.outputs.mqtt.probe import ProbeResult, probe_input, probe_output
from edgephm.outputs.text import printable
from edgephm.reading import QUANTITY, Invalid
from edgephm.sources.protocols import sources_for

SHOWN_BYTES = 300
_LEADS = {"good": "  ", "hint": "  hint: ", "failed": "  failed: "}


def say(text: str, lead: str = "") -> None:
    """Print a paragraph, wrapped in a terminal. Text that begins with a line break starts a section."""
    line = printable(text.removeprefix("\n"))
    lines = (
        textwrap.wrap(line, max(shutil.get_terminal_size().columns - len(lead), 40)) if sys.stdout.isatty() else [line]
    )
    print("\n" * text.startswith("\n") + lead + f"\n{' ' * len(lead)}".join(lines), flush=True)


def in_words(name: str, value: float | Invalid | None) -> str:
    if value is None:
        return "good"
    if isinstance(value, Invalid):
        return f"INVALID{f' ({value.raw})' if value.raw else ''}: {value.reason}"
    known = QUANTITY.get(name, QUANTITY["h2"])
    return f"<{-value:.10g} {known.unit}" if value < 0 and known.is_concentration else f"{value:.10g} {known.unit}"


def report(settings: Settings, names: list[str], wait: float) -> bool:
    """Return whether everything passed. `names` are of transformers, or of single inputs."""
    sources = sources_for(settings)
    known = [*settings.transformers, *(name for source in sources.values() for name in source.inputs)]
    for name in names:
        if name not in known:
            raise InputError(f"the configuration has no transformer {name!r}{did_you_mean(name, known)}")
    names = names or known
    passed: dict[str, bool] = {}
    for protocol, source in sources.items():
        if chosen := [name for name in source.inputs if name in names or split_input(name)[0] in names]:
            passed |= _probe_inputs(settings, protocol, chosen, wait)
    for name, transformer in settings.transformers.items():
        if name in names and not transformer.sources:
            say(f"\n{name}: no monitor; its readings are imported")
    passed["the broker"] = probe_broker(settings, [name for name in settings.transformers if name in names])
    failed = [name for name, good in passed.items() if not good]
    say(f"\nFailed: {', '.join(failed)}." if failed else "\nNothing failed.")
    return not failed


def _probe_inputs(settings: Settings, protocol: str, names: list[str], wait: float) -> dict[str, bool]:
    if not (probe := INPUT_PROTOCOLS[protocol].probe):
        say(f"\n{', '.join(names)}: not tried, as there is no probe for {protocol}")
        return {}
    passed: dict[str, bool] = pkgutil.resolve_name(probe)(settings, names, wait)
    return passed


def probe_broker(settings: Settings, transformers: Collection[str]) -> bool:
    """Test messages go only on the topics of those transformers, and on the gateway's own."""
    passed = True
    if output := settings.mqtt:
        broker = Broker(output)
        findings = probe_output(broker, settings.gateway, transformers, output.commands)
        passed = _print(f"Broker {broker}, for alarms", findings)
    else:
        say("\nBroker: there is no [mqtt], so no alarm is published")
    if (inputs := list(settings.inputs_by("mqtt").values())) and (source := settings.mqtt_input or output):
        broker = Broker(source)
        findings = probe_input(broker, inputs[0].all_topics[0], connections=len(inputs) + (source is output))
        passed &= _print(f"Broker {broker}, for readings", findings)
    return passed


def _print(title: str, findings: Iterable[ProbeResult]) -> bool:
    say(f"\n{title}")
    passed = True
    try:
        for verdict, words in findings:
            say(words, _LEADS[verdict])
            passed &= verdict != "failed"
    except InputError as error:
        say(str(error), _LEADS["failed"])
        return False
    return passed
