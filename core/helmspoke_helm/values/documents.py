"""From the bytes of a values file to the text of its documents."""

import codecs
import re
from collections.abc import Iterator

# A byte-order mark, or else the zero bytes of two ASCII characters, tell the encoding.
_ENCODINGS = [
    (re.compile(rb"\0\0\xfe\xff|(\0\0\0[^\0]){2}"), "UTF-32-BE"),
    (re.compile(rb"\xff\xfe\0\0|([^\0]\0\0\0){2}"), "UTF-32-LE"),
    (re.compile(rb"\xfe\xff|(\0[^\0]){2}"), "UTF-16-BE"),
    (re.compile(rb"\xff\xfe|([^\0]\0){2}"), "UTF-16-LE"),
]
# Files that were joined with `cat` have a byte-order mark at the start of each.
_MARK = re.compile("^\ufeff+", re.MULTILINE)
_SEPARATOR = re.compile(r"^---(.*)\n", re.MULTILINE)
_SLIPS = [
    (" *\t", "indent with spaces, not tabs"),
    (".*\xa0", "replace the line's no-break spaces with plain ones"),
    ("```", "remove the Markdown fence"),
    (" *(//|/\\*)", "start a comment with '#'"),
]


class Malformed(Exception):
    """Helm could not read this either. `problem` quotes nothing from the file; `quote` may."""

    def __init__(self, line: int, problem: str, quote: str = "") -> None:
        super().__init__(problem)
        self.line = line
        self.problem = problem
        self.quote = quote


def decode(data: bytes) -> str:
    """The file's text, with every line ended by one line feed."""
    encoding = next((name for start, name in _ENCODINGS if start.match(data)), "UTF-8")
    try:
        text = codecs.decode(data, encoding)
    except UnicodeDecodeError as error:
        line = codecs.decode(data[: error.start], encoding).count("\n") + 1
        raise Malformed(line, f"the text is not valid {encoding}; save it as UTF-8") from None
    text = _MARK.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    return text if text.endswith("\n") else text + "\n"


def split(text: str) -> Iterator[tuple[int, str]]:
    """Each document, with the number of its first line.

    Helm cuts at every line that starts with `---` before it parses anything, so anchors don't
    reach from one document to the next.
    """
    line, start = 1, 0
    for separator in _SEPARATOR.finditer(text):
        document = text[start : separator.start()]
        yield line, document
        line += document.count("\n")
        if separator[1].strip()[:1] not in ("", "#"):
            raise Malformed(line, "only a comment may follow '---' at the start of a line")
        line, start = line + 1, separator.end()
    yield line, text[start:]


def hint(text: str, line: int) -> str:
    """The remedy, if a line that could not be read shows a slip that is hard to see."""
    content = "".join(text.split("\n", line)[line - 1 : line])
    return next((f"; {remedy}" for slip, remedy in _SLIPS if re.match(slip, content)), "")
