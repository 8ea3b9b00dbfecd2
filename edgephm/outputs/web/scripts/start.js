// Brings the page to life.

const trendsByCard = new WeakMap();

/** A transformer gets its trends with its first reading, which may come while its page is open. */
function startUnits() {
  return all(document, ".trends").map((card) => {
    if (!trendsByCard.has(card)) trendsByCard.set(card, new Trends(card.closest("article")));
    return trendsByCard.get(card);
  });
}

if (isLive) inReadersZone(document);
all(document, ".filter").forEach(startFilter);
applyFilters(document);
startUnits();
if (isLive) {
  keepFresh();
  drawSparklines();
  for (const type of ["scroll", "input", "click"]) addEventListener(type, drawSparklines, { passive: true });
}
