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

// Each new node takes the first old one that is alike: by its id, or else by its tag and first
// class, or else by its tag. So a callout that appears above a form leaves that form as it is.
function morphChildren(parent, next) {
  const spare = new Set(parent.childNodes);
  const matches = new Map([...next.childNodes].map((node) => [node, null]));
  for (const sortOf of [(node) => `${tagOf(node)}.${node.classList?.[0]}`, tagOf]) {
    const bySort = Map.groupBy([...spare].reverse(), sortOf);
    for (const [node, match] of matches) {
      if (!match) matches.set(node, bySort.get(sortOf(node))?.pop());
      spare.delete(matches.get(node));
    }
  }
  for (const node of spare) node.remove();
  for (const [node, match] of matches) if (match) morph(match, node);
  arrange(parent, [...matches].map(([node, match]) => match ?? node));
}

const tagOf = (node) => `${node.nodeName}#${idOf(node) ?? ""}`;

// An action's button is known by its address, so the one that a user is on never becomes another.
const idOf = (node) => node.getAttribute?.(node.hasAttribute("data-ask") ? "href" : "id");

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
