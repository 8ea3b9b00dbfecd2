"""Says which register the evidence settles for each quantity, or why it settles none.

First comes the place, which is one word. Then the form: whether a neighbouring word belongs to it, and which. Small
values read the same in several forms, and it is the large ones that matter.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

from edgephm.reading import GASES, LABELS, QUANTITY
from edgephm.sources.modbus.learn.display import DisplayedValue
from edgephm.sources.modbus.learn.evidence import orders_against_earlier_results, orders_of_integers
from edgephm.sources.modbus.learn.fitting import WORD_ORDERS, Observation, RegisterFit, WordOrder, fits_of
from edgephm.sources.modbus.profile import LAST_ADDRESS, RegisterSpan

_A_TABLE = 3  # values, for a pattern among them to count
_SPARE_SLOTS = 3  # in a table of gases, for totals and whatever was not typed
_FAR = 10  # steps of the display; an average would lag behind such a change
_DISTINCTIVE = 100  # steps, for a float to be no coincidence
_MOST_TRIED, _MOST_LISTED = 60, 4
_EMPTY_HIGH_WORDS = (0, 0xFFFF)
_LARGEST_INT16 = 0x7FFF

_AGAIN = "The next measurement will tell, if the value changes."
_WIDTH = (
    "is small enough to read the same as 16 bits or, with the empty word beside it, as 32. That word may also be a "
    "status. A value that needs 32 bits would tell, such as N2 or CO2; or give --bits 16 or --bits 32, from the manual."
)
_EDGE = "may go on past the edge of the addresses that were read. Start again with --afresh and a wider --range."
_ORDER = (
    "reads the same with the word before it as with the word after. A value with more digits would tell; or give "
    "--word-order high-first or low-first, from the manual."
)


class Hints(NamedTuple):
    """What the person knows."""

    word_order: WordOrder | None = None
    bits: int | None = None  # of the gases

    def allow(self, quantity: str, fit: RegisterFit) -> bool:
        is_sized = quantity not in GASES or self.bits in (None, 16 * fit.span.size)
        return is_sized and (not fit.word_order or self.word_order in (None, fit.word_order))


@dataclass
class Decision:
    settled: dict[str, RegisterFit] = field(default_factory=dict)
    open: dict[str, str] = field(default_factory=dict)  # why, as the rest of a sentence that the quantity begins


class _Kind(NamedTuple):
    function: int
    is_float: bool
    swap_bytes: bool


def _kind(fit: RegisterFit) -> _Kind:
    return _Kind(fit.function, fit.is_float, fit.swap_bytes)


_Forms = dict[WordOrder | None, RegisterFit]  # the ways to read one place; None is as 16 bits


def _any(forms: _Forms) -> RegisterFit:
    return next(iter(forms.values()))


def decide(
    observations: Sequence[Observation],
    ranges: Sequence[RegisterSpan],
    hints: Hints,
    is_served: Callable[[RegisterSpan], bool],
) -> Decision:
    """`is_served` asks the device for just these registers: one that refuses part of a value shows where it ends."""
    return _Decider(observations, ranges, hints, cache(is_served)).decision


class _Decider:
    def __init__(
        self,
        observations: Sequence[Observation],
        ranges: Sequence[RegisterSpan],
        hints: Hints,
        is_served: Callable[[RegisterSpan], bool],
    ) -> None:
        self.decision, self._observations, self._ranges, self._hints = Decision(), observations, ranges, hints
        self._shown = {
            name: seen for name in QUANTITY if (seen := [it.shown[name] for it in observations if name in it.shown])
        }
        fits = {name: [fit for fit in fits_of(name, observations) if hints.allow(name, fit)] for name in self._shown}
        for name, its in fits.items():
            fits[name] = [fit for fit in its if len(its) > _MOST_TRIED or is_served(fit.span)]
        self._placed = self._place(_stored_alike(fits))
        self._require_proof()
        self._narrow_forms()
        self._choose_forms()
        self._require_sure_scales()
        self._require_one_profile()

    def _leave_open(self, quantity: str, why: str) -> None:
        self._placed.pop(quantity, None)
        self.decision.settled.pop(quantity, None)
        self.decision.open[quantity] = why

    def _steps_moved(self, quantity: str) -> float:
        """By how much the display has surely changed."""
        seen = self._shown[quantity]
        return (max(it.low for it in seen) - min(it.high for it in seen)) / max(it.step for it in seen)

    def _is_unread(self, function: int, address: int) -> bool:
        """Whether a word is missing only because it was not asked for."""
        word = RegisterSpan(function, address, 1)
        return 0 <= address <= LAST_ADDRESS and not any(span.holds(word) for span in self._ranges)

    # The place

    def _place(self, fits: dict[str, list[RegisterFit]]) -> dict[str, _Forms]:
        places = {name: _by_place(its) for name, its in fits.items()}
        copies = {
            name: frozenset(_kind(_any(it)) for it in its) for name, its in places.items() if self._are_copies(its)
        }
        followed = {kinds for name, kinds in copies.items() if self._steps_moved(name) >= _FAR}
        for name in (name for name, kinds in copies.items() if kinds in followed):
            places[name] = [forms for forms in places[name] if _any(forms).is_float]
        places |= self._in_the_table(places)
        placed = {}
        for name, its in places.items():
            if len(its) == 1:
                placed[name] = its[0]
            else:
                self.decision.open[name] = self._why_unplaced(name, [_any(forms) for forms in its])
        return placed

    def _in_the_table(self, places: dict[str, list[_Forms]]) -> dict[str, list[_Forms]]:
        """Of several places that fit a value, return those in the table where others have followed the display.

        A small value has few digits, so the rate or the average in some other table can keep fitting it.
        """
        known = [_any(its[0]) for name, its in places.items() if len(its) == 1 and self._steps_moved(name) >= 0]
        if len(known) < 2 or len(set(map(_kind, known))) > 1:
            return {}
        kind, anchors = _kind(known[0]), [fit.anchor for fit in known]
        first, last, stride = min(anchors), max(anchors), math.gcd(*(anchor - anchors[0] for anchor in anchors))
        if not 0 < last - first < stride * (len(places) + _SPARE_SLOTS) or (len(known) < _A_TABLE and stride > 2):
            return {}
        rivals = {name: [it for it in its if _kind(_any(it)) == kind] for name, its in places.items()}
        claimed = Counter(anchor for its in rivals.values() for anchor in {_any(forms).anchor for forms in its})
        while first - stride in claimed:
            first -= stride
        while last + stride in claimed:
            last += stride
        free = set(range(first, last + 1, stride)) - set(anchors)
        inside = {name: [forms for forms in its if _any(forms).anchor in free] for name, its in rivals.items()}
        for name, its in rivals.items():  # the table may be finer than it seems, and have this one within it
            within = [forms for forms in its if min(anchors) < _any(forms).anchor < max(anchors)]
            inside[name] = [forms for forms in inside[name] if forms in within or not within]
        # A slot that another value fits too may be that one's, and then says nothing of where this one is.
        return {name: its for name, its in inside.items() if any(claimed[_any(forms).anchor] == 1 for forms in its)}

    def _are_copies(self, places: list[_Forms]) -> bool:
        """Whether these are one float and roundings of it, as many monitors give. No measurement would part them."""
        floats = [forms for forms in places if _any(forms).is_float]
        integers = [_any(forms) for forms in places if not _any(forms).is_float]
        if len(floats) != 1 or len(integers) != 1:
            return False
        return any(
            all(
                abs((observed.value(real) or 0) - (observed.value(whole) or 0)) < whole.scale
                for observed in self._observations
            )
            for real in floats[0].values()
            for whole in integers
        )

    def _why_unplaced(self, quantity: str, places: list[RegisterFit]) -> str:
        seen = self._shown[quantity]
        if all(shown.is_blank for shown in seen):
            return (
                "is zero, as every unused register is. Only a measurement in which it is not can tell, or the manual."
            )
        if not places:
            return not_found(seen)
        listed = "; ".join(map(where, places[:_MOST_LISTED])) + ("; and more" if len(places) > _MOST_LISTED else "")
        twins = [LABELS[name] for name, its in self._shown.items() if name != quantity and _are_equal(its, seen)]
        cause = f"it equals {' and '.join(twins)}" if twins else "an average, a limit or an earlier result may equal it"
        return f"fits {len(places)} places ({listed}): {cause}. {_AGAIN}"

    def _stride(self, *others: str) -> int | None:
        """The step of the table in which the gases and these others stand, if they stand in one."""
        gases = self._placed.keys() & GASES
        table = [_any(self._placed[name]) for name in (gases if len(gases) >= _A_TABLE else self._placed)]
        fits = table + [_any(self._placed[name]) for name in others]
        if len(table) < _A_TABLE or len(set(map(_kind, fits))) > 1:
            return None
        stride = math.gcd(*(fit.anchor - table[0].anchor for fit in table))
        offsets = [fit.anchor - min(each.anchor for each in fits) for fit in fits]
        spare = min(_SPARE_SLOTS, len(self._shown) - 1)  # or any three places would make a table
        is_dense = max(offsets) < stride * (len(self._shown) + spare)
        return stride if is_dense and not any(offset % stride for offset in offsets) else None

    def _require_proof(self) -> None:
        """A lone fit may be a coincidence, when the value itself is out of the range or is stored in some other way."""

        def is_proven(name: str, fit: RegisterFit) -> bool:
            has_followed = (
                self._steps_moved(name) >= 0 and len({observed.value(fit) for observed in self._observations}) > 1
            )
            is_distinctive = fit.is_float and any(abs(it.number) >= _DISTINCTIVE * it.step for it in self._shown[name])
            return has_followed or is_distinctive or bool(self._stride(name))

        for name in [name for name, forms in self._placed.items() if not is_proven(name, _any(forms))]:
            self._leave_open(name, f"fits only {where(_any(self._placed[name]))}, but that may be chance. {_AGAIN}")

    # The form

    def _narrow_forms(self) -> None:
        taken = {(fit.function, fit.anchor) for fit in map(_any, self._placed.values())}
        gases = [_any(forms) for name, forms in self._placed.items() if name in GASES]
        refuted = orders_against_earlier_results(self._observations, gases)
        for name, forms in self._placed.items():
            for order in WORD_ORDERS:  # its other word may lie just outside the range
                wide = _any(forms).widened(order)
                if self._is_unread(wide.function, wide.partner) and self._hints.allow(name, wide):
                    forms[order] = wide
            # No value is half of another.
            apart = {order: it for order, it in forms.items() if not order or (it.function, it.partner) not in taken}
            possible = {order: it for order, it in apart.items() if name not in GASES or order not in refuted}
            self._placed[name] = possible or apart or forms

    def _choose_forms(self) -> None:
        widths = self._widths()
        wide = {name: self._placed[name] for name, is_wide in widths.items() if is_wide}
        orders = set(WORD_ORDERS).intersection(*wide.values())
        if len(orders) > 1:
            at_ends = {order for order in orders if any(self._fills_island(it[order]) for it in wide.values())}
            integers = [fit for fit in map(_any, wide.values()) if not fit.is_float]
            proven = orders_of_integers(self._observations, integers) if integers else None
            orders = (at_ends or orders) & (proven or orders) & self._orders_of_fractions(wide)
        for name, forms in list(self._placed.items()):
            chosen = None
            if name in widths and not widths[name]:
                chosen = forms[None]
            elif name in widths and len(orders) == 1:
                chosen = forms[min(orders)]
            if any(self._observations[-1].value(fit) is None for fit in ([chosen] if chosen else forms.values())):
                self._leave_open(name, f"at {where(_any(forms))} {_EDGE}")
            elif chosen:
                self.decision.settled[name] = chosen
            elif name not in widths:
                self._leave_open(name, f"at {where(_any(forms))} {_WIDTH}")
            else:
                clash = "needs another word order than other values do, so one of them is a coincidence."
                self._leave_open(name, f"at {where(_any(forms))} {_ORDER if orders else f'{clash} {_AGAIN}'}")

    def _widths(self) -> dict[str, bool]:
        """Return whether each value has 32 bits, where that is known."""
        orders = set(WORD_ORDERS).intersection(*(forms for forms in self._placed.values() if None not in forms))
        possible = {name: forms.keys() & {None, *orders} for name, forms in self._placed.items()}
        widths = {name: None not in forms for name, forms in possible.items() if None not in forms or len(forms) == 1}
        gases = [name for name, forms in self._placed.items() if name in GASES and not _any(forms).is_float]
        if doubtful := [name for name in gases if name not in widths]:
            shared = orders.intersection(*(possible[name] for name in gases))
            kind = _kind(_any(self._placed[gases[0]]))
            has_wide = any(widths.get(name) for name, forms in self._placed.items() if _kind(_any(forms)) == kind)
            # Empty words alone are no proof, however regular: each could be its gas's status.
            if shared and (
                has_wide or shared & orders_of_integers(self._observations, [_any(self._placed[it]) for it in gases])
            ):
                widths |= dict.fromkeys(doubtful, True)
            elif not shared and not any(widths.get(name) for name in gases) and self._has_no_room(gases):
                widths |= dict.fromkeys(doubtful, False)
        for name in self._placed.keys() - widths.keys() - set(GASES):
            if self._shown[name][0].ceiling <= _LARGEST_INT16 * _any(self._placed[name]).scale:
                widths[name] = False  # its low word is all of it, for good
            elif gases and all(gas in widths for gas in gases) and len(alike := {widths[gas] for gas in gases}) == 1:
                widths[name] = alike.pop()
        return widths

    def _has_no_room(self, gases: list[str]) -> bool:
        """Whether the gases stand in a table with no empty word in it that could be one's other half."""
        if (stride := self._stride()) != 1:
            return bool(stride)
        anchors = [_any(self._placed[name]).anchor for name in gases]
        partners = {fit.partner for name in gases for order, fit in self._placed[name].items() if order}
        zeros = sum(all(shown.is_blank for shown in seen) for seen in self._shown.values())
        return sum(min(anchors) < partner < max(anchors) for partner in partners) <= zeros

    def _is_pair(self, like: RegisterFit, anchor: int) -> bool:
        """Whether there is a small 32-bit integer here, in every observation."""
        low, high = (like.function, anchor), (like.function, anchor + like.partner - like.anchor)
        has_low = any(observed.words.get(low) for observed in self._observations)
        return has_low and all(observed.words.get(high) in _EMPTY_HIGH_WORDS for observed in self._observations)

    def _fills_island(self, fit: RegisterFit) -> bool:
        """Whether all that the device gives around this integer is whole pairs like it, up to both ends."""
        words, first, last = self._observations[-1].words, fit.address, fit.address
        while (fit.function, first - 1) in words:
            first -= 2
        while (fit.function, last + 2) in words:
            last += 2
        anchors = [start + fit.anchor - fit.address for start in range(first, last + 1, 2)]
        highs = [words.get((fit.function, at + fit.partner - fit.anchor)) for at in anchors]
        has_ends = self._is_pair(fit, anchors[0]) and self._is_pair(fit, anchors[-1])
        is_cut = self._is_unread(fit.function, first - 1) or self._is_unread(fit.function, last + 2)
        return has_ends and not (fit.is_float or is_cut) and all(high in _EMPTY_HIGH_WORDS for high in highs)

    def _orders_of_fractions(self, wide: dict[str, _Forms]) -> set[WordOrder]:
        """A float's low word changes with it. The wrong order gives the one at the table's end another word."""
        floats = {name: forms for name, forms in wide.items() if _any(forms).is_float and self._steps_moved(name) >= 0}
        moving, stuck = set(WORD_ORDERS), set()
        for (name, forms), order in product(floats.items(), WORD_ORDERS):
            fit = forms[order]
            low_words = {observed.words.get((fit.function, fit.partner)) for observed in self._observations}
            if len(low_words) == 1:
                moving.discard(order)
                is_whole = all(
                    observed.value(fit) == observed.shown[name].number
                    for observed in self._observations
                    if name in observed.shown
                )
                if None not in low_words and not is_whole:  # a whole number needs no low word
                    stuck.add(order)
        return moving if moving and stuck else set(WORD_ORDERS)

    def _require_sure_scales(self) -> None:
        """An integer's scale rests on a typed point: 123 for 12.3 fits as well, and reads ten times too much."""
        integers = {name: fit for name, fit in self.decision.settled.items() if not fit.is_float}
        scales = [fit.scale for name, fit in integers.items() if name in GASES]
        shared = scales[0] if len(scales) >= _A_TABLE and len(set(scales)) == 1 else None
        for name, fit in integers.items():
            if fit.scale != shared and sum(not shown.is_blank for shown in self._shown[name]) == 1:
                why = f"fits {where(fit)}, scaled by {fit.scale:g}, but was typed only once."
                self._leave_open(name, f"{why} Check it against the display, and give it again.")

    def _require_one_profile(self) -> None:
        settled = dict(self.decision.settled)
        for (one, fit), (other, its_fit) in combinations(settled.items(), 2):
            if fit.span.overlaps(its_fit.span):
                self._leave_open(one, f"fits only the register that {LABELS[other]} does, {where(fit)}. {_AGAIN}")
                self._leave_open(other, f"fits only the register that {LABELS[one]} does, {where(fit)}. {_AGAIN}")
        usual = Counter(fit.swap_bytes for fit in settled.values()).most_common(1)
        for name in (name for name, fit in settled.items() if fit.swap_bytes != usual[0][0]):
            self._leave_open(name, f"fits only with its bytes in another order than other values have. {_AGAIN}")


def _stored_alike(fits: dict[str, list[RegisterFit]]) -> dict[str, list[RegisterFit]]:
    """Where one table and kind of number has all the gases, a fit of another kind is a coincidence."""
    kinds = [set(map(_kind, its)) for name, its in fits.items() if name in GASES and its]
    if len(kinds) < _A_TABLE or not (shared := set.intersection(*kinds)):
        return fits
    swaps = {kind.swap_bytes for kind in shared}
    return {
        name: [fit for fit in its if (_kind(fit) in shared if name in GASES else fit.swap_bytes in swaps)]
        for name, its in fits.items()
    }


def _by_place(fits: Iterable[RegisterFit]) -> list[_Forms]:
    places: dict[tuple[_Kind, int, float], _Forms] = {}
    for fit in fits:
        places.setdefault((_kind(fit), fit.anchor, fit.scale), {})[fit.word_order] = fit
    return list(places.values())


def _are_equal(some: Collection[DisplayedValue], others: Collection[DisplayedValue]) -> bool:
    return [shown.number for shown in some] == [shown.number for shown in others]


def where(fit: RegisterFit) -> str:
    return f"function {fit.function}, address {fit.anchor}"


def not_found(seen: Sequence[DisplayedValue]) -> str:
    if len(seen) > 1:
        return (
            f"was {' and then '.join(shown.text for shown in seen)}, and no register followed that. If the last is "
            "mistyped, give it again; if an earlier one was, start again with --afresh."
        )
    return (
        f"is {seen[0].text} in no register that was read. Check it against the display, and --range. A value with an "
        "offset, or a scale that is no power of ten, must be taken from the manual."
    )
