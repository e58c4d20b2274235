// Changes an element to match a newer one in place, so focus, scrolling and typed text stay.

export function morph(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  } else if (!isLeftAlone(old, next) && !old.isEqualNode(next)) {
    copyAttributes(old, next);
    morphChildren(old, next);
  }
}

function isLeftAlone(old, next) {
  const isLoaded = old.dataset.load && old.dataset.load === next.dataset.load; // See deferred.js.
  const isAsked = old.hasAttribute("data-keep") && next.hasAttribute("data-keep"); // A question.
  return isLoaded || isAsked || old.matches("select:focus");
}

function copyAttributes(old, next) {
  const usersOwn = old.localName === "details" ? "open" : "";
  for (const name of old.getAttributeNames()) {
    if (name !== usersOwn && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (name !== usersOwn && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// Each new node takes the first old one of its sort. So a callout that appears above a form
// doesn't turn that form into something else.
function sortOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const id = node.getAttribute("id");
  return id ? `${node.nodeName}#${id}` : `${node.nodeName}.${node.classList[0] ?? ""}`;
}

function morphChildren(parent, next) {
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const sort = sortOf(node);
    if (!spare.has(sort)) spare.set(sort, []);
    spare.get(sort).push(node);
  }
  const wanted = [...next.childNodes].map((node) => {
    const match = spare.get(sortOf(node))?.pop();
    if (match) morph(match, node);
    return match ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  arrange(parent, wanted);
}

// An element that is moved loses its focus and its scrolling. So the others are put around the
// one that has the focus, and text gives way to elements.
function arrange(parent, wanted) {
  let place = parent.firstChild;
  for (const node of wanted) {
    if (node.parentNode === parent && node.nodeType === Node.ELEMENT_NODE) {
      const stays = node.contains(document.activeElement);
      while (place !== node && (stays || place.nodeType !== Node.ELEMENT_NODE)) {
        place = place.nextSibling;
        place.previousSibling.remove();
      }
    }
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}
