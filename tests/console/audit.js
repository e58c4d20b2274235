// Checks that hold for every page. Each returns a list of faults. `arguments` names those to run.

const all = (selector) => [...document.querySelectorAll(selector)];
const visible = (selector) => all(selector).filter((each) => each.checkVisibility());
const brief = (element) => element.outerHTML.replace(/\s+/g, " ").slice(0, 140);
const ownText = (element) =>
  [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());

const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
const luminances = new Map();

/** The luminance of colours that are painted over each other, the lowest first. */
function luminance(layers) {
  if (!luminances.has(`${layers}`)) {
    for (const colour of ["white", ...layers]) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data]
      .map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    luminances.set(`${layers}`, 0.2126 * r + 0.7152 * g + 0.0722 * b);
  }
  return luminances.get(`${layers}`);
}

function covers(box, text) {
  const [outer, inner] = [box, text].map((each) => each.getBoundingClientRect());
  const [x, y] = [inner.left + 2, inner.top + inner.height / 2];
  return outer.left < x && x < outer.right && outer.top < y && y < outer.bottom;
}

function contrast(element) {
  const behind = [];
  let opacity = 1;
  for (let each = element; each; each = each.parentElement) {
    const style = getComputedStyle(each);
    const shapes = each instanceof SVGElement ? [...each.querySelectorAll(":scope > rect")] : [];
    const boxes = shapes.filter((box) => covers(box, element));
    behind.unshift(style.backgroundColor, ...boxes.map((box) => getComputedStyle(box).fill));
    opacity *= style.opacity;
  }
  const style = getComputedStyle(element);
  const ink = element instanceof SVGElement ? style.fill : style.color;
  const text = luminance([...behind, `color-mix(in srgb, ${ink} ${100 * opacity}%, transparent)`]);
  const [low, high] = [text, luminance(behind)].sort((a, b) => a - b);
  return (high + 0.05) / (low + 0.05);
}

function nameOf(control) {
  const labels = [...(control.labels ?? []), ...(control.ariaLabelledByElements ?? [])];
  const content = control.matches("input, select, textarea") ? [] : [control];
  const texts = [...labels, ...content].map((each) => each.textContent.trim());
  return control.ariaLabel || control.title || texts.join("");
}

const CHECKS = {
  mishaps: () => document.documentElement.dataset.mishaps.split("\n").filter(Boolean),

  otherHosts: () =>
    [
      ...performance.getEntriesByType("resource").map((entry) => entry.name),
      ...["href", "src", "action"].flatMap((name) =>
        all(`[${name}]`).map((each) => each.getAttribute(name)),
      ),
    ].filter((address) => new URL(address, location).origin !== location.origin),

  headings: () => (all("h1").length === 1 ? [] : [`${all("h1").length} of h1`]),

  names: () =>
    all("a[href], button, summary, select, textarea, input:not([type=hidden])")
      .filter((control) => !control.closest("[aria-hidden=true]") && !nameOf(control))
      .concat(all("img:not([alt])"))
      .map(brief),

  ids: () => all("[id]").filter((each) => document.getElementById(each.id) !== each).map(brief),

  contrast: () =>
    ["light", "dark"].flatMap((theme) => {
      document.documentElement.dataset.theme = theme;
      for (const animation of document.getAnimations()) animation.cancel();
      return visible("body *")
        .filter((each) => ownText(each) && !each.closest(":disabled, [aria-disabled], .spoken"))
        .filter((each) => contrast(each) < 4.5)
        .map((each) => `${contrast(each).toFixed(2)} in ${theme}: ${brief(each)}`);
    }),

  // What has a state's shape must also say the state, at least to a screen reader.
  colourAlone: () =>
    visible(".state, .mark")
      .filter((each) => {
        const hasShape = getComputedStyle(each, "::before").maskImage.startsWith("url");
        return !hasShape || !(nameOf(each) || each.parentElement.textContent.trim());
      })
      .map(brief),

  sideways: () => {
    const { clientWidth, scrollWidth } = document.documentElement;
    const sticksOut = (each) =>
      each.getBoundingClientRect().left + each.scrollWidth > clientWidth + 1 &&
      !each.closest(".scroll, .top nav");
    const culprits = scrollWidth > clientWidth ? visible("body *").filter(sticksOut) : [];
    return scrollWidth > clientWidth ? [`${scrollWidth} px`, ...culprits.slice(-3).map(brief)] : [];
  },

  markup: () => all("injected, [injected]").map(brief),
};

return [...arguments].flatMap((name) => CHECKS[name]().slice(0, 4).map((f) => `${name}: ${f}`));
