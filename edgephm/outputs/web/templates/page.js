"use strict";
const REFRESH_MS = 10000;
const PATIENCE_MS = 20000;
const byId = (id) => document.getElementById(id);

async function refresh() {
  try {
    // Built from its parts, as fetch refuses an address that holds a password.
    const address = location.origin + location.pathname + location.search;
    const reply = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (!reply.ok) throw new Error(reply.statusText);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("page");
    show(fresh);
    byId("lost").hidden = true;
  } catch {
    byId("lost").textContent = `No contact with the gateway since ${byId("updated").textContent}. This page is out of date.`;
    byId("lost").hidden = false;
  }
}

// Keeps what the reader has opened, and where their keyboard is.
function show(fresh) {
  if (document.querySelector("details")?.open) fresh.querySelector("details")?.setAttribute("open", "");
  const controls = (page) => [...page.querySelectorAll("a, summary")];
  const focus = controls(byId("page")).indexOf(document.activeElement);
  byId("page").replaceWith(fresh);
  controls(fresh)[focus]?.focus({ preventScroll: true });
}

async function keepFresh() {
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

if ("live" in document.body.dataset) {
  setTimeout(keepFresh, REFRESH_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}

// A report holds every span of its trends.
document.addEventListener("change", ({ target }) => {
  for (const charts of target.closest(".trends").querySelectorAll(".charts")) {
    charts.hidden = charts.dataset.span !== target.value;
  }
});

// Reads the point nearest the pointer back out of the drawn line.
document.addEventListener("pointermove", ({ target, clientX }) => {
  document.querySelector(".readout")?.remove();
  const plot = target.closest?.(".plot[data-top]");
  if (!plot) return;
  const size = plot.querySelector(".area").viewBox.baseVal.width;
  const box = plot.getBoundingClientRect();
  const wanted = (clientX - box.left) / box.width;
  const [x, y] = [...plot.querySelector(".line").getAttribute("d").matchAll(/(\d+),(\d+)/g)]
    .map((point) => [point[1] / size, point[2] / size])
    .reduce((best, point) => (Math.abs(point[0] - wanted) < Math.abs(best[0] - wanted) ? point : best));
  const { start, end } = plot.closest(".charts").dataset;
  const { top, bottom, unit } = plot.dataset;
  const time = new Date(1000 * (+start + x * (end - start))).toISOString();
  const hourly = end - start < 40 * 86400;
  const readout = document.createElement("div");
  readout.className = x > 0.5 ? "readout leftward" : "readout";
  readout.dataset.text = `${y ? "≈" : "≥"} ${+(top - y * (top - bottom)).toPrecision(2)} ${unit} · ${time.slice(0, hourly ? 16 : 10).replace("T", " ")}`;
  Object.assign(readout.style, { left: `${100 * x}%`, top: `${100 * y}%` });
  plot.append(readout);
});
