// Applies the theme that the user has chosen. It runs before the first paint, so nothing flashes.

{
  const { dataset } = document.documentElement;

  // A browser may refuse storage. The choice then lasts until the next page.
  const withStorage = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const apply = () => (dataset.theme = withStorage((storage) => storage.getItem("theme")) ?? "");

  apply();
  addEventListener("storage", apply); // It was chosen in another tab.
  addEventListener("click", (event) => {
    if (event.target.id !== "theme") return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (dataset.theme || system) === "dark" ? "light" : "dark";
    dataset.theme = next === system ? "" : next; // Back at the system's theme, follow it again.
    withStorage((storage) => storage.setItem("theme", dataset.theme));
  });
}
