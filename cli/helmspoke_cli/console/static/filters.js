// Applies a `form.filters` as it is changed, and keeps the choice in the address.

import { refresh } from "./live.js";

const TYPING_PAUSE = 120; // Milliseconds. Browsers also limit how often the address may change.
let timer;

function apply(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  if (form.elements.namespace) carryToOtherScreens(query.get("namespace"));
  refresh();
}

function carryToOtherScreens(namespace) {
  for (const link of document.querySelectorAll(".top nav a")) {
    link.search = namespace ? new URLSearchParams({ namespace }) : "";
  }
}

for (const name of ["input", "submit"]) {
  document.addEventListener(name, (event) => {
    const form = event.target.closest("form.filters");
    if (!form) return;
    event.preventDefault();
    clearTimeout(timer);
    if (event.target.type === "search") timer = setTimeout(apply, TYPING_PAUSE, form);
    else apply(form);
  });
}
