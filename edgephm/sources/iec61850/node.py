"""Chooses an input's SIML node, and turns its data objects into values, or into the reasons why there are none."""

from collections.abc import Collection, Mapping
from typing import Final

from open61850.data import BitStringData, FloatData, IntData, TimestampData, UIntData, VisibleStringData
from open61850.quality import Quality, TimeQuality

from edgephm.config.inputs import Iec61850Settings
from edgephm.errors import did_you_mean
from edgephm.reading import GASES, LABELS, QUANTITY, Invalid
from edgephm.sources.iec61850.client import Attributes, Iec61850Client
from edgephm.sources.iec61850.sampling import NodeError, NodeValue, Snapshot
from edgephm.sources.units import OWN_UNIT, Unit, converted
from edgephm.times import EARLIEST_TRUE_TIME

# A gas is also known by its formula alone, as hydrogen was in the standard's first edition.
_NAMES: Final = {gas: (f"{LABELS[gas]}ppm", LABELS[gas]) for gas in GASES} | {"oil_temp": ("Tmp",)}
_MOISTURE: Final = "H2O"  # in ppm from some makers, and percent of saturation from others
_BEHAVIOUR, _NAMEPLATE = "ST$Beh", "DC$NamPlt"
_OUT_OF_SERVICE: Final = {3: "in test mode", 4: "in test mode", 5: "switched off"}  # by Beh
_NO_UNIT, _KELVIN, _CELSIUS, _PPM = 1, 6, 23, 52  # by SIUnit
_PERCENT: Final = (_NO_UNIT, -2)
_LARGEST_MULTIPLIER: Final = 24  # a power of ten
_MOST_LISTED: Final = 12


def read_input(client: Iec61850Client, table: Iec61850Settings) -> Snapshot:
    """Raises NodeError unless the settings lead to one node that has something to read."""
    return read_node(client, table, chosen_node(client.nodes(), table.node))


def chosen_node(nodes: Collection[str], wanted: str | None) -> str:
    fitting = [node for node in nodes if not wanted or f"/{node}".casefold().endswith(f"/{wanted}".casefold())]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise NodeError(
            f"it has {len(fitting)} SIML nodes ({_listed(fitting)}), which may be of different phases or compartments; "
            f'choose with a line such as node = "{fitting[0]}", and give each of the others a transformer of its own'
        )
    raise NodeError(f"it has no node {wanted}, only {_listed(nodes)}" if nodes else "it has no SIML node")


def _listed(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")


def read_node(client: Iec61850Client, table: Iec61850Settings, node: str) -> Snapshot:
    objects = client.nodes()[node]
    measured = [each.removeprefix("MX$") for each in objects if each.startswith("MX$")]
    names = _names(table, node, measured)
    wanted = [f"{part}${name}" for name in (*names.values(), _MOISTURE) for part in ("MX", "CF")]
    present = [each for each in (*wanted, _BEHAVIOUR, _NAMEPLATE) if each in objects]
    read = client.read(node, present) if present else {}
    if _MOISTURE in measured and _MOISTURE not in names.values():
        stated = {(_PPM, 0): "water", _PERCENT: "water_rs"}.get(_stated_unit(_given(read, f"CF${_MOISTURE}")))
        names = {stated: _MOISTURE} | names if stated else names
    state = _OUT_OF_SERVICE.get(int(_number(_given(read, _BEHAVIOUR), "stVal") or 0))
    values = {
        quantity: _value(quantity, names[quantity], read, table.scales.get(quantity), state)
        for quantity in QUANTITY
        if quantity in names and quantity in (table.quantities or names)
    }
    if lacking := next((each for each in table.quantities if each not in values), None if values else "a gas"):
        known = _listed(measured) or "no measurement"
        raise NodeError(f"{node} has no object known to hold {lacking}; name one in `fields`: it has {known}")
    if all(each.value == 0 and not each.stamped for each in values.values()) and values.keys() & GASES:
        # A server starts so, with good quality, and the first true values would seem a sudden rise.
        values = {name: NodeValue(each.object, Invalid("0.0", "not measured yet")) for name, each in values.items()}
    description = _given(read, _NAMEPLATE).get("d")
    unused = [name for name in measured if name not in names.values()]
    return Snapshot(node, description.value if isinstance(description, VisibleStringData) else "", values, unused)


def _names(table: Iec61850Settings, node: str, measured: list[str]) -> dict[str, str]:
    """Return each quantity's data object."""
    chosen = table.fields
    for name in chosen.values():
        if name not in measured:
            raise NodeError(f"{node} has no measurement {name}{did_you_mean(name, measured)}")
    free = set(measured) - set(chosen.values())
    return {quantity: name for quantity, names in _NAMES.items() for name in names[::-1] if name in free} | chosen


def _given(read: Mapping[str, Attributes | str], name: str) -> Attributes:
    attributes = read.get(name, {})
    return {} if isinstance(attributes, str) else attributes


def _number(attributes: Attributes, path: str) -> float | None:
    data = attributes.get(path)
    return data.value if isinstance(data, FloatData | IntData | UIntData) else None


def _value(
    quantity: str, name: str, read: Mapping[str, Attributes | str], scale: float | None, state: str | None
) -> NodeValue:
    for part in ("MX", "CF"):
        if isinstance(refusal := read.get(f"{part}${name}"), str):
            return NodeValue(name, Invalid("", refusal))
    measurement, settings = _given(read, f"MX${name}"), _given(read, f"CF${name}")
    # `mag` stands still within a dead band, which can be wider than all the acetylene of a fault. Some servers never
    # fill in `instMag`.
    instant, banded = (_magnitude(measurement, settings, path, scale) for path in ("instMag", "mag"))
    number = instant if isinstance(instant, float) and instant else banded
    if isinstance(number, Invalid):
        value: float | Invalid = number
    elif doubt := f"the monitor is {state}" if state else _doubt(quantity, measurement):
        value = Invalid(repr(number), doubt)
    elif unit := _unit(quantity, settings):
        value = converted(quantity, number, unit)
    else:
        value = Invalid(repr(number), f"not in {QUANTITY[quantity].unit}")
    if not isinstance(stamp := measurement.get("t"), TimestampData) or not (time := stamp.value.timestamp()):
        return NodeValue(name, value)
    clock = TimeQuality.from_octet(stamp.quality)
    is_true = time >= EARLIEST_TRUE_TIME and not (clock.clock_failure or clock.clock_not_synchronized)
    return NodeValue(name, value, round(time, 3), is_true)


def _magnitude(measurement: Attributes, settings: Attributes, path: str, scale: float | None) -> float | Invalid:
    real, whole = (_number(measurement, f"{path}.{form}") for form in "fi")
    if real is not None and (real or not whole):  # a server that has both may fill in only one
        return float(real)
    if whole is None:
        return Invalid("", "not a measured value")
    if not (factor := _number(settings, "sVC.scaleFactor") or scale):
        return Invalid(repr(whole), "an integer whose scale the monitor does not give; set it in `scales`")
    return round(float(whole * factor + (_number(settings, "sVC.offset") or 0)), 9)


def _doubt(quantity: str, measurement: Attributes) -> str | None:
    if not isinstance(bits := measurement.get("q"), BitStringData):
        return "it has no quality"
    quality = Quality.from_bitstring(bits)
    # Gas past the monitor's range is the reading that matters most.
    is_past_range = quantity in GASES and quality == Quality("questionable", ("out-of-range",))
    is_good = quality.validity == "good" and not (quality.substituted or quality.test or quality.operator_blocked)
    return None if is_good or is_past_range else f"its quality is {str(quality).removeprefix('good,')}"


def _stated_unit(settings: Attributes) -> tuple[int, int]:
    return int(_number(settings, "units.SIUnit") or _NO_UNIT), int(_number(settings, "units.multiplier") or 0)


def _unit(quantity: str, settings: Attributes) -> Unit | None:
    kind, power = _stated_unit(settings)
    if (kind, power) == (_NO_UNIT, 0):
        return OWN_UNIT
    if abs(power) > _LARGEST_MULTIPLIER:
        return None
    factor = 10.0**power
    units = {
        "ppm": {_PPM: Unit(factor), _NO_UNIT: Unit(10.0 ** (power + 6))},
        "°C": {_CELSIUS: Unit(factor), _KELVIN: Unit(factor, -273.15)},
        "%": {_NO_UNIT: Unit(10.0 ** (power + 2))},
    }
    return units[QUANTITY[quantity].unit].get(kind)
