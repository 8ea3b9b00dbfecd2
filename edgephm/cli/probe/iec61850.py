"""Reads each IEC 61850 input once, and prints what its node holds."""

from collections.abc import Collection

from edgephm.cli.options import Format
from edgephm.cli.printing import print_records
from edgephm.cli.probe.report import in_words, say
from edgephm.config.inputs import Iec61850Settings
from edgephm.config.settings import Settings
from edgephm.reading import Invalid
from edgephm.sources.iec61850.sampling import NodeError, NodeValue, Snapshot
from edgephm.times import iso


def probe_iec61850(settings: Settings, names: Collection[str], wait: float) -> dict[str, bool]:
    return {name: _read(name, table) for name, table in settings.inputs_by("iec61850").items() if name in names}


def _read(name: str, table: Iec61850Settings) -> bool:
    from edgephm.sources.iec61850.client import Iec61850Client, cause_of
    from edgephm.sources.iec61850.node import chosen_node, read_node

    say(f"\n{name}: {table.place}")
    client, passed = Iec61850Client(table), True
    try:
        nodes = list(client.nodes())
        try:
            nodes = [chosen_node(nodes, table.node)]
        except NodeError as error:  # so show them all, to choose from
            say(str(error), "  failed: ")
            passed = False
        for node in nodes:
            try:
                snapshot = read_node(client, table, node)
                _print_node(snapshot)
                snapshot.require_gas(name)
                passed &= not any(isinstance(each.value, Invalid) for each in snapshot.values.values())
            except NodeError as error:
                say(str(error), "  failed: ")
                passed = False
    except Exception as error:  # noqa: BLE001  (as in the daemon)
        say(cause_of(error, table), "  failed: ")
        say("Check the host and port, that IEC 61850 is enabled there, and that it has a free association.", "  hint: ")
        return False
    finally:
        client.close()
    return passed


def _stamp_of(value: NodeValue) -> str:
    if not value.stamped:
        return ""
    return iso(value.stamped) if value.is_true_time else f"{iso(value.stamped)}, not trusted"


def _print_node(snapshot: Snapshot) -> None:
    say(f"\n{': '.join(filter(None, (snapshot.node, snapshot.description)))}")
    rows = [
        {
            "name": quantity,
            "object": each.object,
            "value": in_words(quantity, each.value),
            "stamped": _stamp_of(each),
        }
        for quantity, each in snapshot.values.items()
    ]
    print_records(rows, Format.TABLE, ("name", "object", "value", "stamped"))
    if snapshot.unused:
        say(f"Not read: {', '.join(snapshot.unused)}. To read one, name it in `fields`.", "  hint: ")
    if "H2O" in snapshot.unused:
        choices = 'fields = {water = "H2O"} if the display has it in ppm, or {water_rs = "H2O"} if in percent'
        say(f"H2O states no unit. Set {choices}.", "  hint: ")
    if not (snapshot.latest and snapshot.latest.is_true_time):
        say("The monitor gives no time that can be trusted, so the gateway stamps its readings.", "  hint: ")
