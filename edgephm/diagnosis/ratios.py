"""The ratio methods (IEC 60599, Rogers, Doernenburg and DL/T 722) and the key gas method."""

import math
from fnmatch import fnmatchcase
from typing import Final

from edgephm.diagnosis.answers import CODE, DLT722_CODES, NO_ANSWER
from edgephm.diagnosis.duval import DETECTABLE_PPM, TRACE_PPM
from edgephm.diagnosis.rules import ANY, above, at_least, below, between, first_match, packed, span, within
from edgephm.jit import kernel
from edgephm.reading import C2H2, C2H4, C2H6, CH4, CO, H2

# Over C2H2/C2H4, CH4/H2 and C2H4/C2H6. The first row is where the published D1 and D2 overlap.
_IEC: Final = packed(
    (
        ("D1/D2", (above(1)[0], within(0.6, 2.5)[1]), within(0.1, 0.5), above(2)),
        ("PD", ANY, below(0.1), below(0.2)),
        ("D1", above(1), within(0.1, 0.5), above(1)),
        ("D2", within(0.6, 2.5), within(0.1, 1), above(2)),
        ("T1", ANY, above(1), below(1)),
        ("T2", below(0.1), above(1), within(1, 4)),
        ("T3", below(0.2), above(1), above(4)),
        ("ND", ANY, ANY, ANY),
    )
)
_ROGERS: Final = packed(
    (
        ("N", below(0.1), within(0.1, 1), below(1)),
        ("PD", below(0.1), below(0.1), below(1)),
        ("D2", within(0.1, 3), within(0.1, 1), above(3)),
        ("T1", below(0.1), within(0.1, 1), within(1, 3)),
        ("T2", below(0.1), above(1), within(1, 3)),
        ("T3", below(0.1), above(1), above(3)),
        ("ND", ANY, ANY, ANY),
    )
)

# Each of those three ratios gives one digit, by the band that it falls in.
_DLT722_BANDS: Final = (below(0.1), span(0.1, 1), span(1, 3), at_least(3))
_DLT722_DIGITS: Final = ((0, 1, 1, 2), (1, 0, 2, 2), (0, 0, 1, 2))
_DLT722_CLASSES: Final = {
    "001": "T1a",
    "020": "T1b",
    "021": "T2",
    "0?2": "T3",
    "010": "PD",
    "2[01]?": "D1",
    "22?": "D1+T",
    "1[01]?": "D2",
    "12?": "D2+T",
    "*": "ND",
}
_CLASS_OF_CODE: Final = tuple(
    next(CODE[answer] for pattern, answer in _DLT722_CLASSES.items() if fnmatchcase(code, pattern))
    for code in DLT722_CODES
)
_FIRST_CODE: Final = CODE[DLT722_CODES[0]]

# Over CH4/H2, C2H2/C2H4, C2H2/CH4 and C2H6/C2H2.
_DOERNENBURG: Final = packed(
    (
        ("T", above(1), below(0.75), below(0.3), above(0.4)),
        ("PD", below(0.1), ANY, below(0.3), above(0.4)),
        ("D", between(0.1, 1), above(0.75), above(0.3), below(0.4)),
        ("ND", ANY, ANY, ANY, ANY),
    )
)
_DOERNENBURG_L1: Final = (100.0, 120.0, 65.0, 50.0, 1.0, 350.0)  # ppm, from H2 to CO

# Over H2, C2H4, C2H2 and CO, each as a fraction of the dominant combustible gas.
_KEY_GAS: Final = packed(
    (
        ("paper", ANY, ANY, ANY, at_least(1)),
        ("D", ANY, ANY, at_least(1), ANY),
        ("D", at_least(1), ANY, at_least(0.1), ANY),
        ("PD", at_least(1), ANY, ANY, ANY),
        ("T", ANY, at_least(1), ANY, ANY),
        ("ND", ANY, ANY, ANY, ANY),
    )
)


@kernel()
def ratio(gas: float, other: float) -> float:
    return (TRACE_PPM if gas < DETECTABLE_PPM else gas) / (TRACE_PPM if other < DETECTABLE_PPM else other)


@kernel()
def _acetylene_ratio(c2h2: float, other: float) -> float:
    """With no acetylene this is zero: a trace over a trace would be 1, and would call partial discharge arcing."""
    return 0.0 if c2h2 < DETECTABLE_PPM else ratio(c2h2, other)


@kernel()
def three_ratio_answers(h2: float, ch4: float, c2h6: float, c2h4: float, c2h2: float) -> tuple[int, int, int, int]:
    """Return the answers of IEC 60599, Rogers and DL/T 722, and the last one's code."""
    ratios = (_acetylene_ratio(c2h2, c2h4), ratio(ch4, h2), ratio(c2h4, c2h6))
    code = 0
    for place in range(len(ratios)):
        band = 0
        while ratios[place] > _DLT722_BANDS[band][1]:
            band += 1
        code = 3 * code + _DLT722_DIGITS[place][band]
    iec = first_match(_IEC, ratios[0], ratios[1], ratios[2], 0.0)
    rogers = first_match(_ROGERS, ratios[0], ratios[1], ratios[2], 0.0)
    return iec, rogers, _CLASS_OF_CODE[code], _FIRST_CODE + code


@kernel()
def doernenburg(h2: float, ch4: float, c2h6: float, c2h4: float, c2h2: float, co: float) -> int:
    """There is no answer unless the gases are high enough, by the method's own limits, for its ratios to count."""
    gases = (h2, ch4, c2h6, c2h4, c2h2, co)
    over = twice_over = 0
    for gas in range(CO + 1):
        over |= int(gases[gas] > _DOERNENBURG_L1[gas]) << gas
        twice_over |= int(gases[gas] > 2 * _DOERNENBURG_L1[gas]) << gas
    if not twice_over & (1 << H2 | 1 << CH4 | 1 << C2H4 | 1 << C2H2) or not over & (over - 1):
        return NO_ANSWER
    for pair in (1 << CH4 | 1 << H2, 1 << C2H2 | 1 << C2H4, 1 << C2H2 | 1 << CH4, 1 << C2H6 | 1 << C2H2):
        if not over & pair:
            return NO_ANSWER
    ethane_ratio = math.inf if c2h2 < DETECTABLE_PPM else ratio(c2h6, c2h2)
    return first_match(
        _DOERNENBURG, ratio(ch4, h2), _acetylene_ratio(c2h2, c2h4), _acetylene_ratio(c2h2, ch4), ethane_ratio
    )


@kernel()
def key_gas(h2: float, ch4: float, c2h6: float, c2h4: float, c2h2: float, co: float) -> int:
    co = 0.0 if math.isnan(co) else co
    dominant = max(h2, ch4, c2h6, c2h4, c2h2, co)
    return first_match(
        _KEY_GAS, ratio(h2, dominant), ratio(c2h4, dominant), _acetylene_ratio(c2h2, dominant), ratio(co, dominant)
    )
