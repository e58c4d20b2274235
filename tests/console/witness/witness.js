// A browser extension for tests. It notes what goes wrong in a page, from before its first script.

const root = document.documentElement;
const note = (mishap) => (root.dataset.mishaps += `${mishap}\n`);

root.dataset.mishaps = "";
addEventListener("securitypolicyviolation", (e) => note(`${e.violatedDirective}: ${e.blockedURI}`));
addEventListener("unhandledrejection", (e) => note(`rejected: ${e.reason}`));
addEventListener("error", (e) => note(e.message ?? `not loaded: ${e.target.outerHTML}`), true);
