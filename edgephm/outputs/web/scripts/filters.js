// Narrowing a list: the transformers of the overview, or the entries of a logbook.
//
// An item is shown if its text has every word of the search, and its `data-tags` have the tag of the pressed button.

function applyFilters(page) {
  for (const filter of all(document, ".filter")) {
    const list = page.querySelector(`#${filter.dataset.list}`);
    if (!list) continue;
    const words = (filter.querySelector("input")?.value ?? "").toLowerCase().split(/\s+/);
    const { tag } = filter.querySelector("[aria-pressed=true]").dataset;
    const items = all(list, "[data-tags]");
    for (const item of items) {
      const text = `${item.textContent} ${item.dataset.words ?? ""}`.toLowerCase();
      item.hidden = !words.every((word) => text.includes(word)) || (tag && !item.dataset.tags.split(" ").includes(tag));
    }
    list.querySelector(".empty").hidden = !items.every((item) => item.hidden);
  }
}

/** The live overview's address holds its filter, so that Back returns to the same rows. */
function startFilter(filter) {
  const search = filter.querySelector("input");
  const isInAddress = isLive && search;
  const choose = (tag) => {
    for (const button of all(filter, "button")) button.ariaPressed = button.dataset.tag === tag;
  };
  if (isInAddress) {
    const parameters = new URLSearchParams(location.search);
    search.value = parameters.get("search") ?? "";
    choose(
      all(filter, "button")
        .map(({ dataset }) => dataset.tag)
        .find((tag) => tag === parameters.get("show")) ?? "",
    );
  }
  const update = ({ target }) => {
    if (target.closest("button")) choose(target.closest("button").dataset.tag);
    applyFilters(document);
    if (!isInAddress) return;
    const { tag } = filter.querySelector("[aria-pressed=true]").dataset;
    history.replaceState(
      null,
      "",
      `?${changed(new URLSearchParams(location.search), { search: search.value, show: tag })}`,
    );
  };
  filter.addEventListener("click", update);
  filter.addEventListener("input", update);
}
