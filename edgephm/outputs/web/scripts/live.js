// Keeps a served page fresh, without moving the reader.

const REFRESH_MS = 10_000;
const PATIENCE_MS = 20_000;
const SPARKLINE_LASTS_MS = 300_000;
// Attributes that the reader or this script has set, and that a fresh page knows nothing of.
const READERS_OWN = ["open", "aria-pressed", "aria-busy"];

class Refusal extends Error {
  constructor(reply, words) {
    super(reply.status === 401 ? "The password is no longer accepted. Reload the page to sign in again." : words);
    this.isFinal = reply.status === 401; // asking again would count as guessing
  }
}

async function ask(address, signal) {
  const signals = [AbortSignal.timeout(PATIENCE_MS), ...(signal ? [signal] : [])];
  const reply = await fetch(address, { signal: AbortSignal.any(signals), headers: { "X-Requested-With": "edgephm" } });
  if (reply.redirected) throw new Refusal({ status: 401 });
  if (reply.ok) return reply;
  const isPlain = reply.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Refusal(reply, isPlain ? await reply.text() : `The server answers ${reply.status} ${reply.statusText}.`);
}

function causeOf(error) {
  if (error instanceof Refusal || !isLive) return error.message;
  return `No contact with ${document.body.dataset.live} since ${document.getElementById("updated").textContent}.`;
}

/** Make an element like a fresh one, changing no more than differs. What is marked `data-keep` is the script's own. */
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!("keep" in old.dataset || old.isEqualNode(fresh))) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      if (READERS_OWN.includes(name) || old.getAttribute(name) === fresh.getAttribute(name)) continue;
      if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
      else old.removeAttribute(name);
    }
    morphChildren(old, fresh);
  }
}

/** Children are matched by id, and those without one by their kind and order. */
function morphChildren(old, fresh) {
  const keyed = (parent) => {
    const counts = {};
    const keyOf = (child) =>
      child.id || `${child.nodeName} ${(counts[child.nodeName] = (counts[child.nodeName] ?? 0) + 1)}`;
    return new Map([...parent.childNodes].map((child) => [keyOf(child), child]));
  };
  const [before, after] = [keyed(old), keyed(fresh)];
  for (const [key, child] of before) if (!after.has(key)) child.remove();
  let next = old.firstChild;
  for (const [key, child] of after) {
    const kept = before.get(key);
    if (kept) morph(kept, child);
    // Moving an element would cost it its scroll and selection, so the space before it gives way instead.
    while (kept && next && next !== kept && next.nodeValue?.trim() === "") next = next.nextSibling;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

/** Whatever a change does above it, the part that is being read stays where it is. */
function keepingPlace(change) {
  const isInView = (part) => part.getBoundingClientRect().bottom > innerHeight / 4;
  const anchor =
    scrollY > 0 && all(document, ".card:not(.fleet, .logbook), .fleet tbody tr, .logbook li").find(isInView);
  const [top, focus] = [anchor && anchor.getBoundingClientRect().top, document.activeElement];
  change();
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
  if (document.activeElement !== focus) focus.focus({ preventScroll: true });
}

/** Returns whether it is worth trying again. */
async function refresh() {
  const lost = document.getElementById("lost");
  try {
    const reply = await ask(addressWith({}));
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("page");
    inReadersZone(fresh);
    applyFilters(fresh);
    keepingPlace(() => morph(document.getElementById("page"), fresh));
    lost.hidden = true;
    await Promise.all([startTrends().map((trends) => trends.refresh()), drawSparklines()].flat());
    return true;
  } catch (error) {
    lost.textContent = `${causeOf(error)} This page is out of date.`;
    lost.hidden = false;
    return !error.isFinal;
  }
}

function keepFresh() {
  let timer;
  const turn = async () => {
    clearTimeout(timer);
    if (document.hidden || (await refresh())) {
      clearTimeout(timer);
      timer = setTimeout(turn, REFRESH_MS);
    } else {
      document.removeEventListener("visibilitychange", turn);
    }
  };
  timer = setTimeout(turn, REFRESH_MS);
  document.addEventListener("visibilitychange", turn);
}

/** Only the rows in view ask for their small trends, one at a time, so a large fleet costs no more than a small one. */
async function drawSparklines() {
  if (drawSparklines.isUnderWay) return;
  drawSparklines.isUnderWay = true;
  const isDue = (line) => {
    const { top, bottom, width } = line.getBoundingClientRect();
    return width > 0 && bottom > 0 && top < innerHeight && !(Date.now() - line.dataset.drawn < SPARKLINE_LASTS_MS);
  };
  for (let line; (line = all(document, ".sparkline[data-keep]").find(isDue));) {
    line.dataset.drawn = Date.now();
    const page = new URL(line.closest("tr").querySelector("a").href);
    const reply = await ask(addressWith({ format: "sparkline" }, page)).catch(() => null);
    if (!reply) break; // the next refresh says why
    line.firstElementChild.setAttribute("d", await reply.text());
  }
  drawSparklines.isUnderWay = false;
}
