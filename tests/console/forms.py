"""Reads a question's page as a browser without scripts would, and answers it."""

import html
import re


def words_of(page):
    """The text of a question, with single spaces."""
    question = page.partition('id="asked"')[2].partition("</main>")[0].partition(">")[2]
    return " ".join(html.unescape(re.sub(r"</?code>", "", question)).replace("><", "> <").split())


def fields_of(page):
    """What the question's form would send, except for the token against cross-site requests."""
    form = page.partition('id="answer"')[2].partition("</form>")[0]
    inputs = re.findall(r'<input type="(\w+)" name="(\w+)"(?: value="([^"]*)")?( checked)?>', form)
    return {
        name: "on" if kind == "checkbox" else html.unescape(value)
        for kind, name, value, checked in inputs
        if name != "csrf" and (kind == "hidden" or checked)
    }


def confirm(console, path, status=200):
    """Ask and confirm at once. Returns the words of the answer."""
    return words_of(console.post(path.partition("?")[0], status, **fields_of(console.get(path))))
