"""Parses one YAML document into libyaml's events, accepting the syntax that Helm accepts.

Go's parser is a port of an older libyaml. It accepts two things that the current libyaml refuses:
`\\'` between double quotes, and a colon directly before a comma or bracket in a flow collection,
which it reads as part of the word. Those characters are replaced with placeholders before libyaml
sees them, and restored in the scalars that it reports.
"""

import re
from collections.abc import Iterator
from itertools import islice

import yaml

from helmspoke_helm.values.documents import MalformedValues

# The placeholders. Unicode reserves them for a program's internal use, so real files don't contain
# them.
_BACKSLASH, _COLON = "\ufdd0", "\ufdd1"
_ESCAPE = re.compile(r"\\.", re.DOTALL)
# `re` finds a pattern that starts with plain text much faster than one that starts by looking back.
_COLON_IN_WORD = re.compile(r":(?<=[^\s\"'\[\]{},]:)(?=[,?\[\]{}])")
_HAS_PLACEHOLDER = re.compile(r"[\ufdd0\ufdd1]|\\(u|U0000)(?i:fdd[01])")


def events(document: str, first_line: int) -> Iterator[yaml.Event]:
    """The events of the document's root node. As in Helm, text after that node is ignored."""
    masked = document if _HAS_PLACEHOLDER.search(document) else _mask(document)
    changed = masked != document
    data = masked.encode()
    try:
        for event in islice(yaml.parse(data, yaml.CBaseLoader), 2, None):
            if isinstance(event, yaml.DocumentEndEvent):
                return
            if changed and isinstance(event, yaml.ScalarEvent):
                backslash = "" if event.style == '"' else "\\"
                event.value = event.value.replace(_BACKSLASH, backslash).replace(_COLON, ":")
            yield event
    except yaml.reader.ReaderError as error:
        line = first_line + data.count(b"\n", 0, error.position)
        raise MalformedValues(line, f"invalid YAML: {error.reason}") from None
    except yaml.MarkedYAMLError as error:
        raise _explain(error, document, first_line) from None


def _mask(document: str) -> str:
    if "\\'" in document:
        document = _ESCAPE.sub(lambda m: f"{_BACKSLASH}'" if m[0] == "\\'" else m[0], document)
    return _COLON_IN_WORD.sub(_COLON, document)


def _explain(error: yaml.MarkedYAMLError, document: str, first_line: int) -> MalformedValues:
    """Convert a parser error. libyaml's messages are constants, so they cannot reveal a Secret."""
    index = min(error.problem_mark.line if error.problem_mark else 0, document.count("\n") - 1)
    problem = f"invalid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line < index:
        problem += f" {error.context} that starts on line {first_line + error.context_mark.line}"
    return MalformedValues(first_line + index, problem)
