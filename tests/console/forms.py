"""Reads a question's page as a browser without scripts would."""

import html
import re

from tests.console.reading import Part


def words_of(page):
    """The text of a question, or of its answer."""
    return Part(page, "asked").text


def fields_of(page):
    """What the question's form would send, except for the token against cross-site requests."""
    form = page.partition('id="answer"')[2].partition("</form>")[0]
    inputs = re.findall(r'<input type="(\w+)" name="(\w+)"(?: value="([^"]*)")?( checked)?>', form)
    return {
        name: "on" if kind == "checkbox" else html.unescape(value)
        for kind, name, value, checked in inputs
        if name != "csrf" and (kind == "hidden" or checked)
    }
