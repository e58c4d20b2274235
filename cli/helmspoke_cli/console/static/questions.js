// Shows an action's question in a dialog, and sends the answer. It also serves one that is a page.

import { abandonParts, loadParts } from "./deferred.js";
import { element } from "./elements.js";
import { refresh } from "./live.js";
import { morph } from "./morph.js";
import { fetchHtml } from "./requests.js";

const NOTICE_MS = 10_000;
const NO_ANSWER = "The console did not answer. Check your network, and try again.";
const UNKNOWN = "The console did not answer, so it is not known whether this was done. Look first.";

const dialog = document.getElementById("question");
const notice = document.getElementById("notice");
const main = document.getElementById("main");
let opener = null;
let asking = null; // The request for a question. Until it is answered, nothing can be confirmed.
let sending = false;
let noticeTimer;

const current = () => document.querySelector(".question");

/** The question in a page, or else one that says why there is none, such as an ended session. */
function questionIn(page) {
  const cause = page?.querySelector("#refusal, main .blank")?.textContent ?? NO_ANSWER;
  return page?.querySelector(".question") ?? failure(cause);
}

function failure(cause) {
  const close = element("a", { className: "button", href: location.href }, "Close");
  close.dataset.cancel = "";
  const made = element(
    "section",
    { id: "asked", className: "question" },
    element("header", {}, element("h1", { id: "question-title" }, "That did not work")),
    element("div", { className: "body" }, element("p", { className: "callout failed", role: "alert" }, cause)),
    element("footer", {}, element("div", { className: "buttons" }, close)),
  );
  made.dataset.keep = "";
  return made;
}

/** Fetch a question. It gives null if another was asked for meanwhile, or the dialog was closed. */
async function fetchQuestion(address) {
  asking?.abort();
  const request = (asking = new AbortController());
  update();
  const answer = await fetchHtml(address, { signal: request.signal }).catch(() => null);
  if (request.signal.aborted) return null;
  asking = null;
  return questionIn(answer?.page);
}

function show(question) {
  const old = current();
  if (old) {
    abandonParts(old);
    old.replaceWith(question);
  } else {
    dialog.append(question);
    dialog.showModal();
  }
  begin(question);
  question.querySelector("[data-cancel]").focus();
}

function begin(question) {
  const chosen = question.querySelector(".choices :checked")?.closest("label");
  if (chosen) chosen.parentElement.scrollTop = chosen.offsetTop - chosen.parentElement.offsetTop - 48;
  loadParts(question);
  update();
}

/** Renew the question after a choice, in place, so that the focus and an unchanged plan stay. */
async function choose(form) {
  const choices = [...form.querySelectorAll("input:checked")].map(({ name, value }) => [name, value]);
  const address = `${form.action}?${new URLSearchParams(choices)}`;
  const next = await fetchQuestion(address);
  if (!next) return;
  if (!next.querySelector("#answer")) return show(next);
  if (!dialog.open) history.replaceState(null, "", address);
  const question = current();
  if (!next.querySelector("[data-load]")) abandonParts(question);
  [...next.children].forEach((part, index) => morph(question.children[index], part));
  loadParts(question);
  update();
}

async function send(form) {
  sending = true;
  update();
  const body = new URLSearchParams(new FormData(form));
  const answer = await fetchHtml(form.action, { method: "POST", body }).catch(() => null);
  sending = false;
  const result = answer?.page.getElementById("result");
  if (result && !main.contains(form)) {
    dialog.close();
    announce(result);
  } else {
    show(answer?.page.getElementById("main") ? questionIn(answer.page) : failure(UNKNOWN));
  }
  refresh();
}

function announce(result) {
  const dismiss = () => notice.replaceChildren();
  const lines = [...result.children].map((line) => element("p", {}, ...line.childNodes));
  const button = element("button", { type: "button", onclick: dismiss }, "Dismiss");
  notice.replaceChildren(element("div", {}, ...lines), button);
  clearTimeout(noticeTimer);
  if (lines.length === 1) noticeTimer = setTimeout(dismiss, NOTICE_MS); // A note needs reading.
}

/** Whether the question can be confirmed, and what to repeat of a plan that may be out of sight. */
function update() {
  const question = current();
  const button = question?.querySelector("[data-confirm]");
  if (!button) return;
  const stale = document.querySelector("body[data-stale], main[data-stale]");
  question.ariaBusy = String(sending || asking !== null);
  button.disabled = Boolean(sending || asking || stale);
  for (const input of question.querySelectorAll("label")) input.inert = sending;
  question.querySelector("[data-cancel]").ariaDisabled = String(sending);
  const plan = question.querySelector("[data-load]");
  const caution = plan && (plan.querySelector("[data-caution]")?.dataset.caution ?? ", without a plan");
  question.querySelector(".caution").textContent = caution ? `${button.textContent}${caution}?` : "";
}

// The second click of a double click would hit whatever the first has put under the pointer.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("a[data-ask], .question > footer")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-ask], .question [data-cancel]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  if (main.contains(current()) && !sending) return; // A page has no dialog: the link is followed.
  event.preventDefault();
  if (sending) return;
  if ("cancel" in link.dataset) return dialog.close();
  if (!dialog.open) opener = link;
  link.ariaBusy = "true";
  const question = await fetchQuestion(link.href);
  link.ariaBusy = null;
  if (question) show(question);
});

document.addEventListener("change", ({ target }) => {
  if (target.form?.id === "answer") choose(target.form);
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "answer") return;
  event.preventDefault();
  // Enter on a choice submits the form too, but by its first button, which confirms nothing.
  if (event.submitter?.matches("[data-confirm]:enabled")) send(event.target);
});

dialog.addEventListener("cancel", (event) => sending && event.preventDefault());
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  asking?.abort();
  asking = null;
  abandonParts(dialog);
  dialog.replaceChildren();
  (opener?.isConnected ? opener : main).focus({ preventScroll: true });
});

// An action often removes its own button. The focus then stays on the page.
document.addEventListener("refreshed", () => {
  if (opener && !opener.isConnected && !dialog.open) {
    if (document.activeElement === document.body) main.focus({ preventScroll: true });
    opener = null;
  }
  update();
});
document.addEventListener("loaded", update);
for (const watched of [document.body, main]) {
  new MutationObserver(update).observe(watched, { attributeFilter: ["data-stale"] });
}
if (current()) begin(current());
