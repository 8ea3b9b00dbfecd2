"""Duval's triangles and pentagons. Classifying and drawing both use these zones."""

import math
from collections.abc import Mapping
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgephm.config.asset import Fluid
from edgephm.diagnosis.answers import CODE, NO_ANSWER
from edgephm.diagnosis.rules import ANY, SLACK, Rule, at_least, below, first_match, span
from edgephm.jit import kernel
from edgephm.reading import C2H2, C2H4, C2H6, CH4, H2

Point = tuple[float, float]
Polygon = tuple[Point, ...]

# Less than this counts as not detected, so that 0, 0.01 and "<0.5" are one value.
DETECTABLE_PPM: Final = 0.5
# Stands in for an undetected gas where zero will not do: IEC 60567's detection limit, as in Duval's own workbook.
TRACE_PPM: Final = 0.1


class Triangle(NamedTuple):
    gases: tuple[int, int, int]
    rules: tuple[Rule, ...]  # over each gas's percentage of the three


def _main_triangle(d1_d2: float, t1_t2: float, t2_t3: float) -> Triangle:
    """Triangles 1 and 3 differ only in three boundaries, all of them percentages of ethylene."""
    rules = (
        ("PD", at_least(98), ANY, ANY),
        ("T1", ANY, below(t1_t2), below(4)),
        ("T2", ANY, below(t2_t3), below(4)),
        ("T3", ANY, at_least(t2_t3), below(15)),
        ("D1", ANY, below(d1_d2), at_least(13)),
        ("D2", ANY, ANY, at_least(29)),
        ("D2", ANY, below(40), at_least(13)),
        ("DT", ANY, ANY, ANY),
    )
    return Triangle((CH4, C2H4, C2H2), rules)


MAIN_TRIANGLES: Final[dict[Fluid, Triangle]] = {
    "mineral": _main_triangle(23, 20, 50),
    "soybean-ester": _main_triangle(25, 43, 63),
    "sunflower-ester": _main_triangle(20, 52, 82),
    "synthetic-ester": _main_triangle(26, 39, 68),
    "silicone": _main_triangle(9, 16, 46),
}
TRIANGLE_4: Final = Triangle(
    (H2, CH4, C2H6),
    (
        ("PD", ANY, span(2, 15), below(1)),
        ("O", below(9), ANY, at_least(30)),
        ("ND", ANY, ANY, at_least(46)),
        ("C", ANY, at_least(36), below(24)),
        ("C", below(15), ANY, span(24, 30)),
        ("S", ANY, ANY, ANY),
    ),
)
TRIANGLE_5: Final = Triangle(
    (CH4, C2H4, C2H6),
    (
        ("PD", ANY, below(1), span(2, 15)),
        ("S", ANY, below(10), span(15, 54)),
        ("O", ANY, below(10), ANY),
        ("ND", ANY, below(35), at_least(30)),
        ("T3", ANY, ANY, at_least(30)),
        ("T2", ANY, below(35), below(12)),
        ("T3", ANY, ANY, below(12)),
        ("T3", ANY, at_least(49), below(14)),
        ("T3", ANY, at_least(70), ANY),
        ("C", ANY, ANY, ANY),
    ),
)

# Anticlockwise from the top, 72 degrees apart.
PENTAGON_GASES: Final = (H2, C2H6, CH4, C2H4, C2H2)
PENTAGON_AXES: Final = tuple((-math.sin(math.tau * axis / 5), math.cos(math.tau * axis / 5)) for axis in range(5))
_SHARED_ZONES: Final[dict[str, Polygon]] = {
    "PD": ((0, 33), (-1, 33), (-1, 24.5), (0, 24.5)),
    "D1": ((0, 40), (38, 12), (32, -6.1), (4, 16), (0, 1.5)),
    "D2": ((4, 16), (32, -6.1), (24.3, -30), (0, -3), (0, 1.5)),
    "S": ((0, 1.5), (-35, 3.1), (-38, 12.4), (0, 40), (0, 33), (-1, 33), (-1, 24.5), (0, 24.5)),
}
PENTAGON_1: Final[dict[str, Polygon]] = {
    **_SHARED_ZONES,
    "T3": ((0, -3), (24.3, -30), (23.5, -32.4), (1, -32.4), (-6, -4)),
    "T2": ((-6, -4), (1, -32.4), (-22.5, -32.4)),
    "T1": ((-6, -4), (-22.5, -32.4), (-23.5, -32.4), (-35, 3.1), (0, 1.5), (0, -3)),
}
PENTAGON_2: Final[dict[str, Polygon]] = {
    **_SHARED_ZONES,
    "T3-H": ((0, -3), (24.3, -30), (23.5, -32.4), (2.5, -32.4), (-3.5, -3)),
    "C": ((-3.5, -3), (2.5, -32.4), (-21.5, -32.4), (-11, -8)),
    "O": ((-3.5, -3), (-11, -8), (-21.5, -32.4), (-23.5, -32.4), (-35, 3.1), (0, 1.5), (0, -3)),
}


def triangle_shares(first: float, second: float, third: float) -> tuple[float, float, float]:
    """Return three gases as percentages of their sum: NaN if one was not measured or none was detected."""
    first = 0.0 if first < DETECTABLE_PPM else first
    second = 0.0 if second < DETECTABLE_PPM else second
    third = 0.0 if third < DETECTABLE_PPM else third
    total = first + second + third
    scale = 100 / total if total > 0 else math.nan
    return first * scale, second * scale, third * scale


def pentagon_point(h2: float, ch4: float, c2h6: float, c2h4: float, c2h2: float) -> Point:
    """Return the centroid of the area that the five percentages span: NaN as for `triangle_shares`."""
    gases = (h2, c2h6, ch4, c2h4, c2h2)
    total = area = moment_x = moment_y = 0.0
    for axis in range(5):
        last = axis - 1 if axis else 4
        here = TRACE_PPM if gases[axis] < DETECTABLE_PPM else gases[axis]
        before = TRACE_PPM if gases[last] < DETECTABLE_PPM else gases[last]
        wedge = here * before  # in proportion to the area between two axes, as all the angles are equal
        total += here
        area += wedge
        moment_x += wedge * (here * PENTAGON_AXES[axis][0] + before * PENTAGON_AXES[last][0])
        moment_y += wedge * (here * PENTAGON_AXES[axis][1] + before * PENTAGON_AXES[last][1])
    scale = 100 / (3 * area * total) if total > DETECTABLE_PPM + TRACE_PPM else math.nan
    return moment_x * scale, moment_y * scale


# The page draws with the plain functions, which cost it no compiling.
_triangle_shares = kernel()(triangle_shares)
compiled_pentagon_point = kernel()(pentagon_point)


@kernel()
def triangle_zone(rules: NDArray[np.float64], first: float, second: float, third: float) -> int:
    first, second, third = _triangle_shares(first, second, third)
    return first_match(rules, first, second, third, 0.0)


def packed_edges(zones: Mapping[str, Polygon]) -> NDArray[np.float64]:
    """Lay zones out for `pentagon_zone`: in each row a zone's code and one edge's foot, top and run over rise."""
    rows = []
    for zone, corners in zones.items():
        for edge in zip(corners, (*corners[1:], corners[0]), strict=True):
            (foot_x, foot_y), (top_x, top_y) = sorted(edge, key=lambda corner: corner[1])
            if top_y > foot_y:
                rows.append((CODE[zone], foot_x, foot_y, top_y, (top_x - foot_x) / (top_y - foot_y)))
    return np.array(rows, dtype=np.float64)


@kernel()
def pentagon_zone(edges: NDArray[np.float64], x: float, y: float) -> int:
    """Return the zone whose edges a line to the right crosses an odd number of times.

    A point on an edge belongs to the zone on its left, or above it: pure hydrogen is on one, and is no discharge.
    """
    x -= SLACK
    crossed_oddly = 0
    for row in range(len(edges)):
        if edges[row, 2] <= y < edges[row, 3] and x < edges[row, 1] + (y - edges[row, 2]) * edges[row, 4]:
            crossed_oddly ^= 1 << int(edges[row, 0])
    zone = NO_ANSWER
    while crossed_oddly:
        crossed_oddly >>= 1
        zone += 1
    return zone
