// Fills in each slow part, such as a plan. A button with `data-reload` asks for its part again.

import { fetchHtml } from "./requests.js";

const asked = new WeakMap();

/** Load every part within `root` whose source has not been asked for yet. */
export function loadParts(root = document) {
  for (const part of root.querySelectorAll("[data-load]")) {
    if (asked.get(part)?.source !== part.dataset.load) load(part, [...part.childNodes]);
  }
}

async function load(part, placeholder) {
  asked.get(part)?.request.abort();
  const request = new AbortController();
  const source = part.dataset.load;
  asked.set(part, { source, request, placeholder: placeholder.map((node) => node.cloneNode(true)) });
  part.replaceChildren(...placeholder);
  part.ariaBusy = "true";
  try {
    const { response, page } = await fetchHtml(source, { method: "POST", signal: request.signal });
    const refusal = page.getElementById("refusal") ?? `The console answered ${response.status}. `;
    part.replaceChildren(...(response.ok ? page.body.childNodes : [refusal, retryButton()]));
  } catch {
    if (request.signal.aborted) return;
    part.replaceChildren("The console did not answer. ", retryButton());
  }
  part.ariaBusy = null;
  part.dispatchEvent(new Event("loaded", { bubbles: true }));
}

/** Stop the work for every part within `root`. */
export function abandonParts(root) {
  for (const part of root.querySelectorAll("[data-load]")) asked.get(part)?.request.abort();
}

function retryButton() {
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.dataset.reload = "";
  button.textContent = "Try again";
  return button;
}

document.addEventListener("click", ({ target }) => {
  const part = target.closest("[data-reload]")?.closest("[data-load]");
  if (part) load(part, asked.get(part).placeholder);
});
document.addEventListener("refreshed", () => loadParts());
loadParts();
