"""What the numbers that nobody typed show of how a monitor stores its values. It does no I/O."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from edgephm.sources.modbus.learn.fitting import WORD_ORDERS, Fit, Look, WordOrder

_WORD = 1 << 16
_LARGEST_RATE = _WORD // 2  # up to here, its high word is only its sign
_ROUND, _LARGEST_LIMIT = 5000, 10**7  # one pair of words in 5,000 is so round by chance
_ECHOES = 2  # values that agree on where the earlier results are, for that to be no coincidence


def orders_of_integers(looks: Sequence[Look], fits: Sequence[Fit]) -> set[WordOrder]:
    """Return the orders in which these integers have rates or limits that surely have 32 bits."""
    proven: set[WordOrder] = set()
    for table in _parallel_tables(looks, fits):
        for order in WORD_ORDERS:
            wide = [fit.widened(order)._replace(scale=1) for fit in table]
            if _are_rates(looks, wide, fits) or _are_limits(looks, wide):
                proven.add(order)
    return proven


def orders_against_earlier_results(looks: Sequence[Look], fits: Sequence[Fit]) -> set[WordOrder]:
    """Return the orders that cannot be: where the monitor moves its last results, that other word stays behind."""
    moving = [fit for fit in fits if len({look.words[fit.function, fit.anchor] for look in looks}) > 1]
    if len(moving) < _ECHOES:
        return set()

    def is_moved(fit: Fit, to: Fit, offset: int = 0) -> bool:
        """A word that was not read is no evidence against."""
        source, target = (fit.function, fit.anchor + offset), (to.function, to.anchor + offset)
        words = ((old.words.get(source), new.words.get(target)) for old, new in pairwise(looks))
        return all(None in pair or pair[0] == pair[1] for pair in words)

    def is_moved_whole(table: list[Fit], order: WordOrder) -> bool:
        pairs = zip(moving, table, strict=True)
        return all(is_moved(fit, to, fit.widened(order).partner - fit.anchor) for fit, to in pairs)

    tables = [table for table in _parallel_tables(looks, moving) if all(map(is_moved, moving, table))]
    return {order for order in WORD_ORDERS if tables and not any(is_moved_whole(table, order) for table in tables)}


def _parallel_tables(looks: Sequence[Look], fits: Sequence[Fit]) -> Iterator[list[Fit]]:
    """Yield every other set of places that is spaced as these are, as averages, rates and limits would be."""
    served = set.intersection(*(set(look.words) for look in looks)) - {(fit.function, fit.anchor) for fit in fits}
    used = {key for look in looks for key, word in look.words.items() if word}
    for function, offset in {(function, at - fit.anchor) for function, at in used for fit in fits}:
        if all((function, fit.anchor + offset) in served for fit in fits):
            yield [fit._replace(function=function, address=fit.address + offset) for fit in fits]


def _are_rates(looks: Sequence[Look], rates: Sequence[Fit], fits: Sequence[Fit]) -> bool:
    """Whether they are small, have had both signs, and have never gone against the values."""
    numbers = []
    for (old, new), (rate, fit) in product(pairwise(looks), zip(rates, fits, strict=True)):
        number, change = new.value(rate), (new.value(fit) or 0) - (old.value(fit) or 0)
        if number is None or abs(number) >= _LARGEST_RATE or number * change < 0:
            return False
        numbers += [number] if change else []
    return min(numbers, default=0) < -1 and max(numbers) > 0  # two unused words may read as -1


def _are_limits(looks: Sequence[Look], fits: Sequence[Fit]) -> bool:
    """Whether they never change, some need the high word, and all of those are round with it."""
    large = []
    for fit in fits:
        number = looks[0].value(fit)
        if number is None or not 0 <= number <= _LARGEST_LIMIT or any(look.value(fit) != number for look in looks):
            return False
        if number >= _WORD:
            large.append(number)
    return len(looks) > 1 and bool(large) and not any(number % _ROUND for number in large)
