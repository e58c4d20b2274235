"""Every link in the manual to a page, a heading or a file of the project leads somewhere."""

import re

from tests.shipping.pages import PAGES, ROOT


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^-\w ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{path}#{anchor}"


def test_every_link_leads_somewhere():
    broken = [f"{p.relative_to(ROOT)}: {link}" for p in PAGES for link in broken_links(p)]

    assert broken == []


def test_a_broken_link_would_be_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("## It's `so`\n[a](#its-so) [b](page.md#other) [c](gone.py) [d](https://e.f/g)")

    assert list(broken_links(page)) == ["page.md#other", "gone.py#"]
