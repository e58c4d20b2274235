// Applies a `form.filters` as it is changed, and keeps the choice in the address.

import { refresh } from "./live.js";

function apply(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  for (const link of form.elements.namespace ? screens() : []) {
    link.search = query.has("namespace") ? new URLSearchParams({ namespace: query.get("namespace") }) : "";
  }
  refresh();
}

const screens = () => document.querySelectorAll(".top nav a");

for (const name of ["input", "submit"]) {
  document.addEventListener(name, (event) => {
    const form = event.target.closest("form.filters");
    if (!form) return;
    event.preventDefault();
    apply(form);
  });
}
