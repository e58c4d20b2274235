// Keeps the page live, and says so when it is not. See web/live.py for the events.

import { morph } from "./morph.js";
import { restAfter } from "./pace.js";
import { fetchHtml } from "./requests.js";

// Milliseconds.
const SILENCE = 10_000; // The server sends something every 3 s.
const LONGEST_FETCH = 15_000;
const POLL = 10_000;
const OLDEST = 60_000; // Some problems come with time alone, and no event tells of those.
const AFTER_COUNTDOWN = 1500;
const CATCHING_UP = 1000;
const [FIRST_RETRY, LONGEST_RETRY] = [250, 5000];

const byId = (id) => document.getElementById(id);
const main = byId("main");

let stream = null;
let greeted = false;
let polling = false;
let inDoubt = false;
let heardAt = Date.now();
let liveAt = Date.now();
let fetchedAt = Date.now();
let failures = 0;
let fetching = null;
let again = false;
let announced = null; // The stamp of a change that no fetch has begun after.
let restUntil = 0;
const timers = {};

function after(name, delay, action) {
  clearTimeout(timers[name]);
  timers[name] = setTimeout(action, Math.max(delay, 0)); // Far below 0, it wraps round to days.
}

/** Fetch this page again, now. Afterwards, the document gets the event `refreshed`. */
export function refresh() {
  again = true;
  fetching ??= fetchUntilCurrent();
  return fetching;
}

async function fetchUntilCurrent() {
  try {
    while (again) {
      again = false;
      announced = null;
      await fetchOnce();
    }
    if (greeted || polling) showLive();
  } catch {
    again = true;
    if (polling) doubt();
    lose();
  }
  fetching = null;
  catchUp();
}

async function fetchOnce() {
  const [address, started] = [location.href, Date.now()];
  fetchedAt = started;
  const { response, page } = await fetchHtml(address, { timeout: LONGEST_FETCH });
  if (response.status === 401) openAnew(); // The session has ended, or another has begun.
  const next = page.getElementById("main");
  if (!next?.dataset.stamp) throw new Error(`The console answered ${response.status}.`);
  if (address === location.href) adopt(page, next);
  else again = true;
  restUntil = Date.now() + restAfter(Date.now() - started);
}

// A reload could lead to the identity provider, which would undo a sign-out in another tab.
function openAnew() {
  location.replace(location.href.split("#")[0]);
}

function adopt(page, next) {
  const inHead = [...document.head.children];
  for (const sheet of page.querySelectorAll("link[rel=stylesheet]")) {
    if (!inHead.some((each) => each.isEqualNode(sheet))) document.head.append(sheet);
  }
  morph(main, next);
  document.title = page.title;
  document.dispatchEvent(new Event("refreshed"));
}

function catchUp() {
  if (fetching || announced === null) return;
  const isBehind = again || announced !== main.dataset.stamp;
  if (isBehind) return after("refresh", restUntil - Date.now(), refresh);
  announced = null;
  showLive();
}

function connect() {
  disconnect();
  if (document.hidden) return; // A browser has only six connections for each host.
  heardAt = Date.now();
  stream = new EventSource(main.dataset.events);
  for (const name of ["hello", "change", "beat"]) stream.addEventListener(name, hear);
  stream.addEventListener("full", poll);
  stream.addEventListener("error", lose);
}

function poll() {
  disconnect();
  polling = true;
  after("retry", POLL, connect);
  refresh();
}

function hear({ type, data }) {
  greeted = true;
  heardAt = Date.now();
  if (type !== "beat") announced = data;
  else if (!fetching && announced === null) liveAt = heardAt;
  catchUp();
}

function disconnect() {
  stream?.close();
  stream = announced = null;
  greeted = polling = false;
  for (const name of ["retry", "refresh"]) clearTimeout(timers[name]);
}

function lose() {
  if (!stream) return; // It is hidden, or about to try again.
  disconnect();
  doubt();
  after("retry", Math.min(FIRST_RETRY * 2 ** failures++, LONGEST_RETRY), () => {
    connect();
    if (stream) refresh(); // Only a fetch tells whether the session has ended.
  });
}

function resume() {
  connect();
  if (stream) doubt();
}

// The page has a moment to catch up before it is marked. Following a link also ends the stream.
function doubt() {
  if (inDoubt) return;
  inDoubt = true;
  showLiveness("unknown", "Connecting");
  after("doubt", CATCHING_UP, showLost);
}

function showLive() {
  clearTimeout(timers.doubt);
  inDoubt = false;
  failures = 0;
  liveAt = Date.now();
  byId("connection-lost").hidden = true;
  document.body.toggleAttribute("data-stale", false);
  if (main.hasAttribute("data-stale")) showLiveness("degraded", "Not live");
  else if (polling) showLiveness("waiting", `Every ${POLL / 1000} s`);
  else showLiveness("live", "Live");
}

function showLost() {
  const time = new Date(liveAt);
  const isToday = time.toDateString() === new Date().toDateString();
  byId("last-live").dateTime = time.toISOString();
  byId("last-live").textContent = isToday ? time.toLocaleTimeString() : time.toLocaleString();
  byId("connection-lost").hidden = false;
  document.body.toggleAttribute("data-stale", true);
  showLiveness("degraded", "Not live");
}

function showLiveness(tone, words) {
  const liveness = byId("liveness");
  liveness.className = `state ${tone}`;
  if (liveness.textContent !== words) liveness.textContent = words; // A screen reader says each change.
}

// Timers stand still while a laptop sleeps, and the date does not.
setInterval(() => {
  if (stream && Date.now() - heardAt > SILENCE) lose();
  else if (greeted && Date.now() - fetchedAt > OLDEST) refresh();
}, 500);
document.addEventListener("due", () => after("due", AFTER_COUNTDOWN, () => greeted && refresh()));
document.addEventListener("visibilitychange", resume);
addEventListener("pagehide", disconnect);
addEventListener("pageshow", ({ persisted }) => persisted && resume());
addEventListener("online", connect);
connect();
