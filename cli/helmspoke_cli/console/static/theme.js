// Applies the theme that the user has chosen. It runs before the first paint, so nothing flashes.

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

addEventListener("click", (event) => {
  if (event.target.id !== "theme") return;
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (dataset.theme || system) === "dark" ? "light" : "dark";
  dataset.theme = next === system ? "" : next; // Back at the system's theme, follow it again.
  localStorage.setItem("theme", dataset.theme);
});
