// The period's gases on Duval's figures, coloured by time. The zones, and where each gas pulls, come from figures.py.

const PATH_POINTS = 60;
const INWARDS = 1e-4; // takes a mix that lacks a gas off the very edge of a triangle

/** The gases at each sample, and the monitor's means over a few equal steps, oldest first. */
function mixesOf(charts, period) {
  const mixes = new Map();
  for (const { quantity, points } of charts) {
    for (const point of points) {
      const step = Math.floor(PATH_POINTS * shareOf(period, point.first));
      const key = point.origin === "lab" ? `sample ${point.first}` : step;
      if (!mixes.has(key)) mixes.set(key, { origin: point.origin, time: point.first, points: {} });
      const own = mixes.get(key).points;
      if (own[quantity]) mergeInto(own[quantity], point);
      else own[quantity] = { ...point };
    }
  }
  const means = (points) => Object.fromEntries(Object.entries(points).map(([gas, { mean }]) => [gas, mean]));
  return [...mixes.values()].map((mix) => ({ ...mix, gases: means(mix.points) })).sort((a, b) => a.time - b.time);
}

/** Where a mix falls on a figure, or null if a gas was not measured or none was detected. */
function placeOn({ gases, corners, centre, detectable, trace }, mix) {
  const ppm = gases.map((gas) => mix[gas]);
  if (ppm.includes(undefined) || ppm.every((value) => value < detectable)) return null;
  const amounts = ppm.map((value) => (value < detectable ? trace : value));
  const total = amounts.reduce((sum, amount) => sum + amount);
  const pulls = corners.map((corner, index) =>
    corner.map((end, axis) => ((end - centre[axis]) * amounts[index]) / total),
  );
  const offset =
    pulls.length === 3 ? [0, 1].map((axis) => pulls[0][axis] + pulls[1][axis] + pulls[2][axis]) : centroid(pulls);
  return offset.map((part, axis) => centre[axis] + part);
}

function centroid(corners) {
  let [area, x, y] = [0, 0, 0];
  for (const [index, [x1, y1]] of corners.entries()) {
    const [x0, y0] = corners.at(index - 1);
    const wedge = x0 * y1 - x1 * y0;
    [area, x, y] = [area + wedge, x + wedge * (x0 + x1), y + wedge * (y0 + y1)];
  }
  return [x / (3 * area), y / (3 * area)];
}

const geometryOf = (figure) => JSON.parse(figure.dataset.geometry);

function zoneOn(figure, gases) {
  const geometry = geometryOf(figure);
  const place = placeOn(geometry, gases);
  const zoneAt = (at) => all(figure, ".zone").find((zone) => zone.isPointInFill(new DOMPoint(...at)))?.dataset.zone;
  return place && (zoneAt(place) ?? zoneAt(place.map((part, axis) => part + INWARDS * (geometry.centre[axis] - part))));
}

/** A figure that refines another is drawn only for the mixes that fall in certain zones of that one. */
function appliesTo(figure, gases) {
  const { refines, within } = figure.dataset;
  if (!refines) return true;
  return within
    .split(" ")
    .includes(zoneOn(figure.closest(".figures").querySelector(`[data-method=${refines}]`), gases));
}

function drawFigures(card, charts, period, newGas) {
  const mixes = mixesOf(charts, period);
  const ages = { since: mixes[0]?.time, until: mixes.at(-1)?.time + 1 };
  for (const figure of all(card, "figure")) {
    const geometry = geometryOf(figure);
    const place = (gases) => (gases && appliesTo(figure, gases) ? placeOn(geometry, gases) : null);
    const path = mixes.map((mix) => ({ ...mix, at: place(mix.gases) })).filter(({ at }) => at);
    const dots = path.map(({ at: [cx, cy], time, origin }) => {
      const dot = svg("circle", { class: `past ${origin}`, cx, cy, r: 3.5 }, svg("title", {}, when(time, origin)));
      dot.style.setProperty("--late", percent(shareOf(ages, time)));
      return dot;
    });
    const markers = [svg("polyline", { class: "path", points: path.map(({ at }) => at).join(" ") }), ...dots];
    const [latest, fresh] = [place(mixes.findLast((mix) => placeOn(geometry, mix.gases))?.gases), place(newGas)];
    if (latest) markers.push(svg("circle", { class: "now", cx: latest[0], cy: latest[1], r: 7 }));
    if (fresh) markers.push(svg("path", { class: "new", d: `M${fresh}m0-8 8 8-8 8-8-8z` }));
    figure.querySelector(".mixes").replaceChildren(...markers);
    figure.hidden = Boolean(figure.dataset.refines) && !(latest || fresh);
  }
  card.querySelector(".ages").hidden = mixes.length < 2;
  for (const [index, { time, origin }] of (mixes.length ? [mixes[0], mixes.at(-1)] : []).entries()) {
    all(card, ".ages span")[index].textContent = when(time, origin, 3);
  }
}
