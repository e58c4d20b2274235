// The keyboard shortcuts. templates/parts/dialogs.html lists them.

const help = document.getElementById("keys");
const menu = document.querySelector(".top .menu");
const search = document.getElementById("find");
let previous = "";

function moveRow(step) {
  const rows = [...document.querySelectorAll("main tbody tr, main .items > li")].filter((row) =>
    row.querySelector("a")?.checkVisibility(),
  );
  const current = rows.findLastIndex((row) => row.contains(document.activeElement));
  rows[current < 0 ? 0 : current + step]?.querySelector("a").focus();
}

const SHORTCUTS = {
  "/": () => {
    search.focus();
    search.select();
  },
  "?": () => help.showModal(),
  j: () => moveRow(1),
  k: () => moveRow(-1),
};

function escape() {
  if (menu.open) {
    menu.open = false;
    menu.querySelector("summary").focus();
  } else if (document.activeElement === search) search.blur();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !document.querySelector("dialog[open]")) escape();
  const typing = event.target.closest("input, select, textarea, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const screens = [...document.querySelectorAll(".top nav a")];
  const screen = previous === "g" && screens.find((link) => link.dataset.key === event.key);
  previous = event.key;
  if (screen) screen.click();
  else if (Object.hasOwn(SHORTCUTS, event.key)) SHORTCUTS[event.key]();
  else return;
  event.preventDefault();
});
document.addEventListener("click", ({ target }) => {
  if (!menu.contains(target) && !help.contains(target)) menu.open = false;
});
document.getElementById("show-keys").addEventListener("click", SHORTCUTS["?"]);
