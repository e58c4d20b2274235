// Keeps ages and countdowns current between two refreshes.

const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];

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
    const passed = (Date.now() - Date.parse(time.dateTime)) / 1000;
    const text = time.dataset.clock === "ago" ? ago(passed) : until(-passed);
    if (time.textContent !== text) time.textContent = text;
  }
}

setInterval(tick, 1000);
for (const name of ["refreshed", "loaded"]) document.addEventListener(name, tick);
tick();
