"""Prints what `probe` finds of each input and of the broker."""

from edgephm.cli.probe_broker import probe_broker
from edgephm.cli.probe_iec61850 import probe_iec61850
from edgephm.cli.probe_modbus import probe_modbus
from edgephm.cli.probe_mqtt import probe_mqtt
from edgephm.cli.probe_printing import say
from edgephm.config.settings import Settings
from edgephm.config.source import split_input
from edgephm.errors import InputError, did_you_mean
from edgephm.sources.protocols import sources_for

# Each tries the named inputs, and returns whether each passed.
_PROBES = {"modbus": probe_modbus, "mqtt": probe_mqtt, "iec61850": probe_iec61850}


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
            passed |= _PROBES[protocol](settings, chosen, wait)
    for name, transformer in settings.transformers.items():
        if name in names and not transformer.sources:
            say(f"\n{name}: no monitor; its readings are imported")
    passed["the broker"] = probe_broker(settings, [name for name in settings.transformers if name in names])
    failed = [name for name, good in passed.items() if not good]
    say(f"\nFailed: {', '.join(failed)}." if failed else "\nNothing failed.")
    return not failed
