"""Reads a page's HTML as a screen reader would say it, for tests that need no browser.

Part(page, "why").has_in_order("web on east", "Root cause")
Part(page).rows["web"] == ["apps/web", "Ready", ...]
"""

import functools
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

_VOID = {"br", "hr", "img", "input", "link", "meta", "wbr"}
_INLINE = {"a", "b", "code", "em", "kbd", "small", "span", "strong", "time", "wbr"}


class Part:
    """The element of a page that has this id. It is false if there is none.

    The id None stands for the whole text, such as a part that a page loads later.
    """

    def __init__(self, page, id="main"):
        root = _parsed(page)
        found = [root] if id is None else [each for each in root.iter() if each.get("id") == id]
        assert len(found) <= 1, f"{len(found)} elements have the id {id}"
        self._id, self._found = id, found

    def __bool__(self):
        return bool(self._found)

    def __contains__(self, words):
        return words in self.text

    def __repr__(self):
        return f"<#{self._id}: {self.text if self else 'absent'}>"

    def has_in_order(self, *phrases):
        rest = self.text
        for phrase in phrases:
            _, found, rest = rest.partition(phrase)
            assert found, f"{phrase!r} is missing or out of order in {self!r}"
        return True

    @property
    def text(self):
        """With single spaces."""
        return _text(self._element)

    @property
    def links(self):
        """The address of each link."""
        return [each.get("href") for each in self._all("a")]

    def link(self, words):
        """The address of the first link that has exactly this text or label."""
        found = [a for a in self._all("a") if words in (_text(a), a.get("aria-label"))]
        assert found, f"No link says {words!r} in {self!r}"
        return found[0].get("href")

    @property
    def commands(self):
        """Each command that can be copied."""
        return [_text(each.find("code")) for each in self._all("div", "command")]

    @property
    def chips(self):
        """The words of each quick filter."""
        return [_text(link) for nav in self._all("nav", "chips") for link in nav]

    @property
    def heads(self):
        """The heads of the first table's columns."""
        return _cells(self._element.find(".//thead/tr"))

    @property
    def rows(self):
        """The text of each cell, by the name in its row's id, such as `release:apps/web`."""
        named = ((row.get("id", "").partition(":")[2], row) for row in self._all("tr"))
        return {key.rpartition("/")[2]: _cells(row) for key, row in named if key}

    @property
    def _element(self):
        assert self._found, f"The page has no element with the id {self._id}"
        return self._found[0]

    def _all(self, tag, class_=None):
        found = self._element.iter(tag)
        return [each for each in found if class_ in (None, *each.get("class", "").split())]


class _Parser(HTMLParser):
    """It is stricter than a browser: each element must be closed, and in the right order."""

    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, {name: value or "" for name, value in attrs})
        if tag in _VOID:
            self.tree.end(tag)

    def handle_endtag(self, tag):
        if tag not in _VOID:
            closed = self.tree.end(tag)
            assert closed.tag == tag, f"</{tag}> closes <{closed.tag}> at line {self.getpos()[0]}"

    def handle_data(self, data):
        self.tree.data(data)


@functools.lru_cache(maxsize=4)
def _parsed(page):
    parser = _Parser()
    parser.feed(f"<page>{page}</page>")
    return parser.tree.close()


def _text(element):
    return " ".join("".join(_pieces(element)).split())


def _pieces(element):
    gap = "" if element.tag in _INLINE else " "
    yield gap + (element.text or "")
    for child in element:
        yield from _pieces(child)
        yield child.tail or ""
    yield gap


def _cells(row):
    return [_text(cell) for cell in row]
