"""Decodes the bytes of a values file, and splits the text into YAML documents."""

import json
import re
from collections.abc import Iterator

# Files that were joined with `cat` have a byte-order mark at the start of each.
_BYTE_ORDER_MARKS = re.compile("\ufeff(?<![^\n]\ufeff)\ufeff*")
_SEPARATOR = re.compile(r"---(?<![^\n]---)(.*)\n")
_COMMON_MISTAKES = [
    (" *\t", "indent with spaces, not tabs"),
    (".*\xa0", "replace the line's no-break spaces with plain ones"),
    ("```", "remove the Markdown fence"),
    (" *(//|/\\*)", "start a comment with '#'"),
]


class MalformedValues(Exception):
    """A values file has a mistake that Helm would also refuse.

    `problem` never quotes the file. `quote` may, so it must not be shown for a Secret.
    """

    def __init__(self, line: int, problem: str, quote: str = "") -> None:
        super().__init__(problem)
        self.line = line
        self.problem = problem
        self.quote = quote


def decode(data: bytes) -> str:
    """The text of a UTF-8, UTF-16 or UTF-32 file, with every line ended by one line feed."""
    if data[:2].count(0) == 1 and 0 not in data[2:4]:
        # A stray NUL would make UTF-8 look like UTF-16, and the whole file like one comment.
        raise MalformedValues(1, "invalid YAML: control characters are not allowed")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding).count("\n") + 1
        problem = f"the text is not valid {error.encoding.upper()}; save it as UTF-8"
        raise MalformedValues(line, problem) from None
    text = _BYTE_ORDER_MARKS.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    return text if text.endswith("\n") else text + "\n"


def split(text: str) -> Iterator[tuple[int, str]]:
    """Each document, with the number of its first line.

    Helm splits at every line that starts with `---` before it parses anything. So an anchor in one
    document cannot be used in the next.
    """
    line, start = 1, 0
    for separator in _SEPARATOR.finditer(text):
        document = text[start : separator.start()]
        yield line, document
        line += document.count("\n")
        if separator[1].strip()[:1] not in ("", "#"):
            raise MalformedValues(line, "only a comment may follow '---' at the start of a line")
        line, start = line + 1, separator.end()
    yield line, text[start:]


def hint(text: str, line: int) -> str:
    """Advice to add to an error, if the failing line has a common mistake that is hard to see."""
    content = "".join(text.split("\n", line)[line - 1 : line])
    return next(
        (f"; {remedy}" for pattern, remedy in _COMMON_MISTAKES if re.match(pattern, content)), ""
    )
