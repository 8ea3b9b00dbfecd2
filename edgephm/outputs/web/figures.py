"""Duval's triangles and pentagons as drawings, cut from the very zones that classify. duval.js puts gases on them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import Final, NamedTuple

from edgephm.diagnosis import duval
from edgephm.diagnosis.duval import Point, Polygon, Triangle
from edgephm.reading import GASES

Shares = tuple[float, ...]

# All are drawn in a box of 320 by 290.
_TRIANGLE_CORNERS: Final = ((160.0, 24.0), (298.0, 263.0), (22.0, 263.0))
_TRIANGLE_NAMES: Final = ((160.0, 11.0), (294.0, 278.0), (26.0, 278.0))
_CENTRE: Final = (160.0, 155.0)
_PENTAGON_SCALE: Final = 3.3
_PENTAGON_GAS_RADII: Final = (46.0, 44.0)  # text is wider than it is tall
_LABEL_WIDTH: Final = 14.0


class Zone(NamedTuple):
    name: str
    outline: Polygon
    label_at: Point


class Figure(NamedTuple):
    method: str
    zones: list[Zone]
    names: dict[str, Point]  # where each gas's name goes
    corners: dict[str, Point]  # the end of each gas's axis, at 100%
    trace: float  # the ppm that stand in for a gas that was not detected
    refines: str = ""  # the figure, and the zones of it, to which this one is confined
    within: tuple[str, ...] = ()

    @property
    def geometry(self) -> dict[str, object]:
        axes = {"gases": [*self.corners], "corners": [*self.corners.values()], "centre": _CENTRE}
        return {**axes, "detectable": duval.DETECTABLE_PPM, "trace": self.trace}


@cache
def figures_for(fluid: str) -> list[Figure]:
    if fluid != "mineral":
        return [_triangle("triangle3", each) for name, each in duval.MAIN_TRIANGLES.items() if name == fluid]
    return [
        _triangle("triangle1", duval.MAIN_TRIANGLES["mineral"]),
        _pentagon("pentagon1", duval.PENTAGON_1),
        _triangle("triangle4", duval.TRIANGLE_4)._replace(refines="triangle1", within=("PD", "T1", "T2")),
        _triangle("triangle5", duval.TRIANGLE_5)._replace(refines="triangle1", within=("T2", "T3")),
        _pentagon("pentagon2", duval.PENTAGON_2)._replace(refines="pentagon1", within=("T1", "T2", "T3")),
    ]


def _triangle(method: str, triangle: Triangle) -> Figure:
    gases = [GASES[gas] for gas in triangle.gases]
    names, corners = (dict(zip(gases, places, strict=True)) for places in (_TRIANGLE_NAMES, _TRIANGLE_CORNERS))
    return Figure(method, _triangle_zones(triangle), names, corners, trace=0.0)


def _pentagon(method: str, zones: Mapping[str, Polygon]) -> Figure:
    def around(width: float, height: float) -> dict[str, Point]:
        axes = zip(duval.PENTAGON_GASES, duval.PENTAGON_AXES, strict=True)
        return {GASES[gas]: _in_pentagon((x * width, y * height)) for gas, (x, y) in axes}

    drawn = [_zone(name, tuple(map(_in_pentagon, corners))) for name, corners in zones.items()]
    return Figure(method, drawn, around(*_PENTAGON_GAS_RADII), around(100, 100), duval.TRACE_PPM)


def _in_triangle(shares: Shares) -> Point:
    x, y = (sum(map(math.prod, zip(shares, axis, strict=True))) / 100 for axis in zip(*_TRIANGLE_CORNERS, strict=True))
    return x, y


def _in_pentagon(point: Point) -> Point:
    return _CENTRE[0] + _PENTAGON_SCALE * point[0], _CENTRE[1] - _PENTAGON_SCALE * point[1]


def _triangle_zones(triangle: Triangle) -> list[Zone]:
    """Cut the triangle along every line that its rules name, ask the rules about each piece, and join like pieces."""
    pieces: list[list[Shares]] = [[(100, 0, 0), (0, 100, 0), (0, 0, 100)]]
    lines = {(axis, end) for _, *ranges in triangle.rules for axis, ends in enumerate(ranges) for end in ends}
    for axis, limit in sorted({(axis, round(end, 6)) for axis, end in lines if math.isfinite(end)}):
        pieces = [part for piece in pieces for part in _cut(piece, axis, limit)]
    edges: dict[str, set[tuple[Shares, Shares]]] = defaultdict(set)
    for piece in pieces:
        edges[_answer(triangle, piece)].update(pairwise([*piece, piece[0]]))
    return [_zone(name, tuple(map(_in_triangle, part))) for name, sides in edges.items() for part in _outlines(sides)]


def _cut(piece: list[Shares], axis: int, limit: float) -> list[list[Shares]]:
    """Split a convex piece where one gas's share is `limit`."""
    corners: list[Shares] = []
    for start, end in pairwise([*piece, piece[0]]):
        corners.append(start)
        if (start[axis] - limit) * (end[axis] - limit) < 0:
            along = (limit - start[axis]) / (end[axis] - start[axis])
            corners.append(tuple(round(near + along * (far - near), 6) for near, far in zip(start, end, strict=True)))
    parts = ([corner for corner in corners if side * (corner[axis] - limit) >= 0] for side in (-1, 1))
    return [part for part in parts if len(part) > 2]


def _answer(triangle: Triangle, piece: list[Shares]) -> str:
    middle = [sum(shares) / len(piece) for shares in zip(*piece, strict=True)]
    return next(
        name
        for name, *ranges in triangle.rules
        if all(low <= share <= high for share, (low, high) in zip(middle, ranges, strict=True))
    )


def _outlines(edges: set[tuple[Shares, Shares]]) -> Iterator[list[Shares]]:
    """An edge between two pieces of one zone is walked both ways; the others go round the zone's parts."""
    border = sorted(edge for edge in edges if edge[::-1] not in edges)
    while border:
        outline = list(border.pop(0))
        while outline[-1] != outline[0]:
            onward = next(edge for edge in border if edge[0] == outline[-1])
            border.remove(onward)
            outline.append(onward[1])
        yield outline[:-1]


def _zone(name: str, outline: Polygon) -> Zone:
    """Put the name halfway across the zone, at the height of its centroid, or beside a zone too narrow for it."""
    sides = list(pairwise((*outline, outline[0])))
    wedges = [(x0 * y1 - x1 * y0, y0 + y1) for (x0, y0), (x1, y1) in sides]
    area = sum(wedge for wedge, _ in wedges) / 2
    y = sum(wedge * heights for wedge, heights in wedges) / (6 * area)
    crossings = sorted(x0 + (y - y0) * (x1 - x0) / (y1 - y0) for (x0, y0), (x1, y1) in sides if (y0 < y) != (y1 < y))
    left, right = max(zip(crossings[::2], crossings[1::2], strict=True), key=lambda ends: ends[1] - ends[0])
    if right - left > _LABEL_WIDTH:
        return Zone(name, outline, ((left + right) / 2, y))
    return Zone(name, outline, (left - _LABEL_WIDTH if name == "PD" else right + _LABEL_WIDTH, y))
