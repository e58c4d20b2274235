// Changes an element to match a newer one in place, so focus, scrolling and typed text stay.

export function morph(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  if (old.dataset.load && old.dataset.load === next.dataset.load) return; // See deferred.js.
  if (old.matches("select:focus") || old.isEqualNode(next)) return;
  copyAttributes(old, next);
  morphChildren(old, next);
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

// An element with an id is matched by that. Any other node is matched by its position.
function morphChildren(parent, next) {
  const wanted = new Set([...next.children].map((child) => child.id));
  const byId = new Map();
  for (const child of [...parent.children].filter((each) => each.id)) {
    if (wanted.has(child.id)) byId.set(child.id, child);
    else child.remove();
  }
  let place = parent.firstChild;
  for (const child of [...next.childNodes]) {
    const match = child.id ? byId.get(child.id) : firstLike(child, place);
    const reused = match?.nodeName === child.nodeName;
    if (reused) morph(match, child);
    if (reused && match === place) place = place.nextSibling;
    else if (reused && child.nodeType === Node.ELEMENT_NODE && onlyTextBetween(place, match)) {
      while (place !== match) place = removed(place);
      place = place.nextSibling;
    } else parent.insertBefore(reused ? match : child, place);
  }
  while (place) place = removed(place);
}

function firstLike(child, place) {
  if (child.nodeType !== Node.ELEMENT_NODE) return place;
  const element = place?.nodeType === Node.ELEMENT_NODE ? place : place?.nextElementSibling;
  return element?.id ? null : element;
}

function onlyTextBetween(place, match) {
  return place?.nodeType === Node.TEXT_NODE && place.nextElementSibling === match;
}

function removed(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}
