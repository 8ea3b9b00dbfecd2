"""The profile for what has been settled."""

import json
import textwrap
from collections.abc import Mapping, Sequence

from edgephm.reading import GASES, LABELS, QUANTITY
from edgephm.sources.modbus.learn.deciding import Decision
from edgephm.sources.modbus.learn.display import DisplayedValue
from edgephm.sources.modbus.learn.fitting import Observation, RegisterFit

_HEAD = (
    "Learned by `edgephm probe --learn` from the monitor's display, which cannot show its status flags, ranges or "
    "codes for no value. The usual codes are set below; add the rest from the manual."
)
_ASSUMED_CYCLE = 'cycle = "4h"  # assumed: set the longest time between its measurements'
# A register may well be signed. Twice this is the most that counts as gas; beyond lie codes and small negatives.
_UNSIGNED_RANGE = 32_500
_CODES = {"uint16": "[0x7FFF, 0x8000, 0xFFFF]", "int16": "[0x7FFF, 0x8000]", "int32": "[0x7FFFFFFF, 0x80000000]"}


def profile_text(decision: Decision, observations: Sequence[Observation], keys: Mapping[str, object]) -> str:
    """`keys` are further ones of the profile, such as its unit."""
    fits = list(decision.settled.values())
    order = next((fit.word_order for fit in fits if fit.word_order), None)
    orders = {"word_order": order} if order else {}
    swap = {"swap_bytes": True} if fits[0].swap_bytes else {}
    head = {"description": "Learned from the display", **keys, "address_base": 0, "function": fits[0].function}
    lines = _comment(_HEAD)
    lines += [f"{key} = {json.dumps(value)}" for key, value in (head | orders | swap).items()]
    if "cycle" not in keys:
        lines.append(_ASSUMED_CYCLE)
    lines += ["", "[values]"]
    for quantity in QUANTITY:
        if fit := decision.settled.get(quantity):
            seen = [observed.shown[quantity] for observed in observations if quantity in observed.shown]
            lines.append(f"{quantity:8} = {{ {', '.join(_keys(quantity, fit, seen, fits[0].function))} }}")
        elif why := decision.open.get(quantity):
            lines += _comment(f"NOT READ: {LABELS[quantity]} {why}")
            if quantity in GASES:
                lines += _to_fill_in(quantity, decision, fits[0].function)
    return "\n".join(lines) + "\n"


def _to_fill_in(quantity: str, decision: Decision, function: int) -> list[str]:
    """Return a line like that of the gas with the finest scale, less its address."""
    gases = {name: fit for name, fit in decision.settled.items() if name in GASES}
    if not gases:
        return []
    like = min(gases, key=lambda name: gases[name].scale)
    keys = ["address = ADDRESS", *_keys(quantity, gases[like], (), function)[1:]]
    advice = (
        f"To finish by hand, uncomment the next line and put the address in. Number it as here, where {LABELS[like]} "
        f"is {gases[like].address}: a manual may add 1, 30001 or 40001. Type and scale are those of {LABELS[like]}, so "
        "check them there too: while the gas is zero, a mistake does not show."
    )
    return [*_comment(advice), f"# {quantity:6} = {{ {', '.join(keys)} }}"]


def _keys(quantity: str, fit: RegisterFit, seen: Sequence[DisplayedValue], function: int) -> list[str]:
    keys = [f"address = {fit.address}", f'type = "{fit.type}"']
    if fit.function != function:
        keys.append(f"function = {fit.function}")
    if fit.scale != 1:
        keys.append(f"scale = {fit.scale:g}")
    if unit := next((shown.unit for shown in seen if shown.unit), None):
        keys.append(f"unit = {json.dumps(unit, ensure_ascii=False)}")
    elif limit := next((shown.number for shown in seen if shown.is_limit), None):
        keys.append(f"detection_limit = {limit:g}")
    if fit.type == "uint16":
        keys.append(f"range = [0, {_UNSIGNED_RANGE * fit.scale:g}]")
    if codes := _CODES.get(fit.type):
        is_code = fit.type == "int32" and QUANTITY[quantity].is_concentration  # all ones would be a little under zero
        keys.append(f"sentinels = {codes.replace(']', ', 0xFFFFFFFF]') if is_code else codes}")
    return keys


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 120, initial_indent="# ", subsequent_indent="# ")
