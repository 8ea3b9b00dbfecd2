"""What the numbers that nobody typed show of how a monitor stores its values. It does no I/O."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from edgephm.sources.modbus.learn.fitting import WORD_ORDERS, Observation, RegisterFit, WordOrder

_WORD = 1 << 16
_LARGEST_RATE = _WORD // 2  # up to here, its high word is only its sign
_ROUND, _LARGEST_LIMIT = 5000, 10**7  # one pair of words in 5,000 is so round by chance
_ECHOES = 2  # values that agree on where the earlier results are, for that to be no coincidence


def orders_of_integers(observations: Sequence[Observation], fits: Sequence[RegisterFit]) -> set[WordOrder]:
    """Return the orders in which these integers have rates or limits that surely have 32 bits."""
    proven: set[WordOrder] = set()
    for table in _parallel_tables(observations, fits):
        for order in WORD_ORDERS:
            wide = [fit.widened(order)._replace(scale=1) for fit in table]
            if _are_rates(observations, wide, fits) or _are_limits(observations, wide):
                proven.add(order)
    return proven


def orders_against_earlier_results(observations: Sequence[Observation], fits: Sequence[RegisterFit]) -> set[WordOrder]:
    """Return the orders that cannot be: where the monitor moves its last results, that other word stays behind."""
    moving = [fit for fit in fits if len({observed.words[fit.function, fit.anchor] for observed in observations}) > 1]
    if len(moving) < _ECHOES:
        return set()

    def is_moved(fit: RegisterFit, to: RegisterFit, offset: int = 0) -> bool:
        """A word that was not read is no evidence against."""
        source, target = (fit.function, fit.anchor + offset), (to.function, to.anchor + offset)
        words = ((old.words.get(source), new.words.get(target)) for old, new in pairwise(observations))
        return all(None in pair or pair[0] == pair[1] for pair in words)

    def is_moved_whole(table: list[RegisterFit], order: WordOrder) -> bool:
        pairs = zip(moving, table, strict=True)
        return all(is_moved(fit, to, fit.widened(order).partner - fit.anchor) for fit, to in pairs)

    tables = [table for table in _parallel_tables(observations, moving) if all(map(is_moved, moving, table))]
    return {order for order in WORD_ORDERS if tables and not any(is_moved_whole(table, order) for table in tables)}


def _parallel_tables(observations: Sequence[Observation], fits: Sequence[RegisterFit]) -> Iterator[list[RegisterFit]]:
    """Yield every other set of places that is spaced as these are, as averages, rates and limits would be."""
    served = set.intersection(*(set(observed.words) for observed in observations)) - {
        (fit.function, fit.anchor) for fit in fits
    }
    used = {key for observed in observations for key, word in observed.words.items() if word}
    for function, offset in {(function, at - fit.anchor) for function, at in used for fit in fits}:
        if all((function, fit.anchor + offset) in served for fit in fits):
            yield [fit._replace(function=function, address=fit.address + offset) for fit in fits]


def _are_rates(observations: Sequence[Observation], rates: Sequence[RegisterFit], fits: Sequence[RegisterFit]) -> bool:
    """Whether they are small, have had both signs, and have never gone against the values."""
    numbers = []
    for (old, new), (rate, fit) in product(pairwise(observations), zip(rates, fits, strict=True)):
        number, change = new.value(rate), (new.value(fit) or 0) - (old.value(fit) or 0)
        if number is None or abs(number) >= _LARGEST_RATE or number * change < 0:
            return False
        numbers += [number] if change else []
    return min(numbers, default=0) < -1 and max(numbers) > 0  # two unused words may read as -1


def _are_limits(observations: Sequence[Observation], fits: Sequence[RegisterFit]) -> bool:
    """Whether they never change, some need the high word, and all of those are round with it."""
    large = []
    for fit in fits:
        number = observations[0].value(fit)
        if (
            number is None
            or not 0 <= number <= _LARGEST_LIMIT
            or any(observed.value(fit) != number for observed in observations)
        ):
            return False
        if number >= _WORD:
            large.append(number)
    return len(observations) > 1 and bool(large) and not any(number % _ROUND for number in large)
