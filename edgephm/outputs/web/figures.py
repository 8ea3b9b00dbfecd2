"""Duval's triangle and pentagon as drawings, cut from the very zones that classify."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Final, NamedTuple

from edgephm.config.asset import Fluid
from edgephm.diagnosis.duval import (
    MAIN_TRIANGLES,
    PENTAGON_1,
    PENTAGON_AXES,
    PENTAGON_GASES,
    Point,
    Polygon,
    Triangle,
    pentagon_point,
    triangle_shares,
)
from edgephm.reading import GASES, KEY_GASES

Shares = tuple[float, ...]

# Both are drawn in a box of 320 by 290.
_TRIANGLE_CORNERS: Final = ((160.0, 24.0), (298.0, 263.0), (22.0, 263.0))
_PENTAGON_CENTRE: Final = (160.0, 155.0)
_PENTAGON_SCALE: Final = 3.3
_PENTAGON_GAS_RADII: Final = (46.0, 44.0)  # text is wider than it is tall
_LABEL_WIDTH: Final = 14.0


class Zone(NamedTuple):
    name: str
    outline: Polygon
    label_at: Point


class Figure(NamedTuple):
    key: str  # the same for all that share their zones
    title: str
    zones: tuple[Zone, ...]
    gases: dict[str, Point]  # where each gas's name goes
    path: list[Point]  # oldest first
    latest: Point | None
    new_gas: Point | None


def triangle_figure(fluid: Fluid, path: Iterable[Sequence[float]], latest: Shares, new_gas: Shares) -> Figure:
    triangle = MAIN_TRIANGLES[fluid]

    def place(values: Sequence[float]) -> Point | None:
        return _if_known(_in_triangle(triangle_shares(*(values[gas] for gas in triangle.gases))))

    (top_x, top_y), (right_x, base_y), (left_x, _) = _TRIANGLE_CORNERS
    names = ((top_x, top_y - 13), (right_x - 4, base_y + 15), (left_x + 4, base_y + 15))
    return Figure(
        key=f"triangle-{fluid}",
        title="Duval triangle 1" if fluid == "mineral" else "Duval triangle 3",
        zones=triangle_zones(triangle),
        gases={GASES[gas]: point for gas, point in zip(triangle.gases, names, strict=True)},
        path=[point for point in map(place, path) if point],
        latest=place(latest),
        new_gas=place(new_gas),
    )


def pentagon_figure(path: Iterable[Sequence[float]], latest: Shares, new_gas: Shares) -> Figure:
    def place(values: Sequence[float]) -> Point | None:
        return _if_known(_in_pentagon(pentagon_point(*values[: len(KEY_GASES)])))

    names = (_in_pentagon((x * _PENTAGON_GAS_RADII[0], y * _PENTAGON_GAS_RADII[1])) for x, y in PENTAGON_AXES)
    return Figure(
        key="pentagon",
        title="Duval pentagon 1",
        zones=tuple(_zone(name, tuple(map(_in_pentagon, corners))) for name, corners in PENTAGON_1.items()),
        gases={GASES[gas]: point for gas, point in zip(PENTAGON_GASES, names, strict=True)},
        path=[point for point in map(place, path) if point],
        latest=place(latest),
        new_gas=place(new_gas),
    )


def _if_known(point: Point) -> Point | None:
    return None if math.isnan(point[0]) else point


def _in_triangle(shares: Shares) -> Point:
    x, y = (sum(map(math.prod, zip(shares, axis, strict=True))) / 100 for axis in zip(*_TRIANGLE_CORNERS, strict=True))
    return x, y


def _in_pentagon(point: Point) -> Point:
    return _PENTAGON_CENTRE[0] + _PENTAGON_SCALE * point[0], _PENTAGON_CENTRE[1] - _PENTAGON_SCALE * point[1]


@cache
def triangle_zones(triangle: Triangle) -> tuple[Zone, ...]:
    """Cut the triangle along every line that its rules name, ask the rules about each piece, and join like pieces."""
    pieces: list[list[Shares]] = [[(100, 0, 0), (0, 100, 0), (0, 0, 100)]]
    for _, *ranges in triangle.rules:
        for axis, ends in enumerate(ranges):
            for limit in filter(math.isfinite, ends):
                pieces = [part for piece in pieces for part in _cut(piece, axis, round(limit, 6))]
    edges: dict[str, set[tuple[Shares, Shares]]] = {}
    for piece in pieces:
        edges.setdefault(_answer(triangle, piece), set()).update(pairwise([*piece, piece[0]]))
    return tuple(_zone(name, tuple(map(_in_triangle, _outline(sides)))) for name, sides in edges.items())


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


def _outline(edges: set[tuple[Shares, Shares]]) -> list[Shares]:
    """An edge between two pieces of one zone is walked both ways; the others go round the zone."""
    onward = {start: end for start, end in edges if (end, start) not in edges}
    outline = [min(onward)]
    while (corner := onward[outline[-1]]) != outline[0]:
        outline.append(corner)
    return outline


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
