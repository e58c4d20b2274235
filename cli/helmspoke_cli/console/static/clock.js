// Keeps ages and countdowns current between two refreshes. When one ends, the document gets `due`.

const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
let correction = 0; // What to add to this device's time to get the console's, in milliseconds.

function ago(seconds) {
  const [unit, size] = UNITS.find(([, each]) => seconds >= 2 * each) ?? UNITS.at(-1);
  return `${Math.floor(Math.max(seconds, 0) / size)}${unit} ago`;
}

function until(seconds) {
  const first = UNITS.findIndex(([, size]) => seconds >= size);
  if (first < 0) return "now";
  const parts = UNITS.slice(first, first + 2).map(([unit, size]) => {
    const number = Math.floor(seconds / size);
    seconds -= number * size;
    return number + unit;
  });
  return `in ${parts.join(" ")}`;
}

function tick() {
  for (const time of document.querySelectorAll("time[data-clock]")) {
    const passed = (Date.now() + correction - Date.parse(time.dateTime)) / 1000;
    const text = time.dataset.clock === "ago" ? ago(passed) : until(-passed);
    if (text === "now" && time.textContent.startsWith("in ")) document.dispatchEvent(new Event("due"));
    if (time.textContent !== text) time.textContent = text;
  }
}

// A device whose clock is wrong would say that a soak is over, or that old news is new.
async function askTheTime() {
  const asked = Date.now();
  const response = await fetch(import.meta.url, { method: "HEAD", cache: "no-store" });
  const difference = Date.parse(response.headers.get("Date")) - Date.now();
  const doubt = 2000 + Date.now() - asked; // The header has whole seconds, and took time to come.
  correction = Math.abs(difference) > doubt ? difference : 0;
  tick();
}

const synchronise = () => document.hidden || askTheTime().catch(() => {}); // live.js reports outages.

setInterval(tick, 1000);
for (const name of ["refreshed", "loaded"]) document.addEventListener(name, tick);
document.addEventListener("visibilitychange", synchronise);
tick();
synchronise();
