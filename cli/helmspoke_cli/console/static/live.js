// Keeps the page live, and says so when it is not.

import { morph } from "./morph.js";
import { fetchHtml } from "./requests.js";

const main = document.getElementById("main");
let running = false;
let again = false;

/** Fetch this page again. Afterwards, the document gets the event `refreshed`. */
export async function refresh() {
  again = true;
  if (running) return;
  running = true;
  try {
    while (again) {
      again = false;
      const { page } = await fetchHtml(location.href);
      morph(main, page.getElementById("main"));
      document.title = page.title;
      document.dispatchEvent(new Event("refreshed"));
      show(!main.hasAttribute("data-stale"));
    }
  } finally {
    running = false;
  }
}

function show(live) {
  const liveness = document.getElementById("liveness");
  liveness.className = `state ${live ? "live" : "degraded"}`;
  liveness.textContent = live ? "Live" : "Not live";
}

const events = new EventSource("/events");
events.addEventListener("change", refresh);
events.addEventListener("error", () => show(false));
