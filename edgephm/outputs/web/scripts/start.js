// Brings the page to life.

const trendsByCard = new WeakMap();

/** A transformer gets its trends with its first reading, which may come while its page is open. */
function startTrends() {
  return all(document, ".trends").map((card) => {
    if (!trendsByCard.has(card)) trendsByCard.set(card, new Trends(card.closest("article")));
    return trendsByCard.get(card);
  });
}

/** Loose sheets of a fleet's report must say whose they are. No style sheet can take words from the page. */
function namePrintedPages(transformer) {
  const sheet = document.styleSheets[0];
  const footer = `@bottom-left { content: "${CSS.escape(transformer.dataset.name)}" }`;
  sheet.insertRule(`@page ${transformer.id} { ${footer} }`, sheet.cssRules.length);
  // The footer too, or it takes a new sheet.
  for (const part of [transformer, document.querySelector("footer")]) part.style.page = transformer.id;
}

if (isLive) inReadersZone(document);
else all(document, ".fleet ~ article").forEach(namePrintedPages);
all(document, ".filter").forEach(startFilter);
applyFilters(document);
startTrends();
if (isLive) {
  keepFresh();
  drawSparklines();
  for (const type of ["scroll", "input", "click"]) addEventListener(type, drawSparklines, { passive: true });
}
