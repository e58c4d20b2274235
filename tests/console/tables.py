"""Reads the rows of a list or the grid from a page's HTML, as a screen reader would say them."""

import html
import re


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split()).replace(" ,", ",")


def cells(row):
    return [words(cell) for cell in re.findall(r"<t[hd]\b.*?</t[hd]>", row, re.DOTALL)]


def rows(page):
    """The text of each cell, by the name in its row's id, in order."""
    found = re.findall(r'<tr id="\w+:(?:[^"/]*/)?([^"]*)">(.*?)</tr>', page, re.DOTALL)
    return {name: cells(row) for name, row in found}


def heads(page):
    return cells(re.search(r"<thead.*?</thead>", page, re.DOTALL)[0])


def chips(page):
    """The words of each quick filter."""
    links = re.search(r'<nav class="chips".*?</nav>', page, re.DOTALL)[0]
    return [words(link) for link in re.findall(r"<a .*?</a>", links, re.DOTALL)]


def link(page, text):
    """The address of the first link that has exactly this text or label."""
    links = re.findall(r'<a ([^>]*?)href="([^"]*)"[^>]*>(.*?)</a>', page, re.DOTALL)
    return next(html.unescape(to) for a, to, inner in links if text == words(inner) or text in a)


def command(page):
    found = re.search(r'id="equal-command".*?<code>(.*?)</code>', page, re.DOTALL)
    return found and words(found[1])
