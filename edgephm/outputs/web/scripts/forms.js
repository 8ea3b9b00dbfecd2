// Keeps a form from doing other than what its reader meant.

const SENDING_MS = 10_000; // after which it may be sent again: no event says that the reader has stopped the page

// A double click must not write a note twice, or lose the answer to the first.
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.classList.contains("sending")) return event.preventDefault();
  form.classList.add("sending");
  setTimeout(() => form.classList.remove("sending"), SENDING_MS);
});

// A button that acts on a preview gives way once the preview's own form is edited, or the edit would be lost.
addEventListener("input", ({ target: { form } }) => {
  for (const button of all(document, "[data-until-edited]")) button.hidden ||= button.dataset.untilEdited === form?.id;
  for (const button of all(document, "[data-once-edited]")) button.hidden &&= button.dataset.onceEdited !== form?.id;
});
