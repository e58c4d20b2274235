// Fills in each slow part, such as a plan. A button with `data-reload` asks for its part again.
//
// A part within an element that has `data-renew` is also asked for again when that attribute
// changes. Until the answer comes, it stays in view and has the attribute `data-outdated`.

import { element } from "./elements.js";
import { morph } from "./morph.js";
import { fetchHtml } from "./requests.js";

// While changes keep coming, each pause before a renewal is twice as long as the one before.
const FIRST_PAUSE = 500;
const LONGEST_PAUSE = 30_000;
const LONGEST_LOAD = 130_000; // A plan may take two minutes.

const states = new WeakMap();

/** Load every part within `root` whose source has not been asked for yet, and renew the others. */
export function loadParts(root = document) {
  for (const part of root.querySelectorAll("[data-load]")) {
    if (states.get(part)?.source === part.dataset.load) {
      renewIfOutdated(part);
      continue;
    }
    abandon(part);
    const placeholder = part.cloneNode(true);
    states.set(part, { source: part.dataset.load, placeholder, pause: FIRST_PAUSE });
    load(part);
  }
}

/** Stop the work for every part within `root`. */
export function abandonParts(root) {
  root.querySelectorAll("[data-load]").forEach(abandon);
}

function abandon(part) {
  const state = states.get(part);
  if (!state) return;
  state.request?.abort();
  clearTimeout(state.timer);
  state.request = state.timer = null;
}

function versionOf(part) {
  return part.closest("[data-renew]")?.dataset.renew;
}

function renewIfOutdated(part) {
  const state = states.get(part);
  if (!part.toggleAttribute("data-outdated", versionOf(part) !== state.version)) return;
  if (state.request || state.timer || document.hidden) return;
  if (performance.now() - state.loadedAt > LONGEST_PAUSE) state.pause = FIRST_PAUSE;
  state.timer = setTimeout(() => part.isConnected && load(part), state.pause);
  state.pause = Math.min(2 * state.pause, LONGEST_PAUSE);
}

async function load(part) {
  abandon(part);
  const state = states.get(part);
  const request = (state.request = new AbortController());
  const version = versionOf(part);
  const staysInView = version !== undefined && state.answered && !part.querySelector(".blank");
  if (!staysInView && part.contains(document.activeElement)) {
    part.tabIndex = -1; // The button that asked for this is about to go.
    part.focus({ preventScroll: true });
  }
  if (!staysInView) part.replaceChildren(...state.placeholder.cloneNode(true).childNodes);
  part.setAttribute("aria-busy", "true");
  const { answered, nodes } = await answerTo(state.source, request.signal);
  if (request.signal.aborted) return;
  // A part that is renewed has one root, which changes in place so that focus and folds stay.
  if (staysInView && answered) morph(part.firstElementChild, nodes.find((node) => node.tagName));
  else part.replaceChildren(...nodes);
  Object.assign(state, { request: null, version, answered, loadedAt: performance.now() });
  part.removeAttribute("aria-busy");
  renewIfOutdated(part);
  part.dispatchEvent(new Event("loaded", { bubbles: true }));
}

async function answerTo(source, signal) {
  try {
    const { response, page } = await fetchHtml(source, { method: "POST", signal, timeout: LONGEST_LOAD });
    if (response.ok) return { answered: true, nodes: [...page.body.childNodes] };
    return failure(page.getElementById("refusal"), `The console answered ${response.status}.`);
  } catch {
    return failure(null, "The console did not answer. Check your network.");
  }
}

/** The server's refusal as a section of the page, or else `words`, with a button to try again. */
function failure(refusal, words) {
  const box = refusal ?? element("div", { className: "blank" }, element("p", {}, words));
  box.removeAttribute("id");
  box.setAttribute("role", "alert");
  const title = box.querySelector("h1");
  title?.replaceWith(element("h2", { className: title.className }, ...title.childNodes));
  const button = element("button", { type: "button" }, "Try again");
  button.dataset.reload = "";
  box.append(element("div", {}, button));
  return { answered: false, nodes: [box] };
}

document.addEventListener("click", ({ target }) => {
  const part = target.closest("[data-reload]")?.closest("[data-load]");
  if (part && !states.get(part).request) load(part);
});
for (const name of ["refreshed", "visibilitychange"]) {
  document.addEventListener(name, () => loadParts());
}
loadParts();
