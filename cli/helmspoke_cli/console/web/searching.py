"""What a user types into a search box: plain words, and the terms of a label selector."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from helmspoke_core.api.release_set import LabelRequirement

LONGEST_SEARCH = 200
MOST_TERMS = 10

_KEY = r"[a-z0-9][\w./-]*"
_VALUE = r"[\w.-]{0,63}"
_TERM = re.compile(
    rf"""(?:
        (?P<key>{_KEY}) (?: (?P<sign>==?|!=) (?P<value>{_VALUE})
                          | \s+ (?P<word>in|notin) \s* \( (?P<values>[\w.,\s-]+) \) )
        | ! (?P<absent>{_KEY})
    ) (?=[\s,]|$) | [^\s,]+""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Search:
    """Words that must all occur, in any case, and conditions on labels that must all hold."""

    words: tuple[str, ...] = ()
    requirements: tuple[LabelRequirement, ...] = ()
    selector: str = ""
    """The conditions as `helmspoke get -l` takes them."""
    notice: str = ""
    """What was left out of a search that is too long."""

    @classmethod
    def of(cls, text: str) -> Self:
        """No text is an error: whatever is not a term of a selector is a word."""
        terms = list(_TERM.finditer(text[:LONGEST_SEARCH]))
        words, requirements, written = [], [], []
        for term in terms[:MOST_TERMS]:
            if requirement := _requirement(term):
                requirements.append(requirement)
                written.append(term[0])
            else:
                words.append(term[0].casefold())
        notice = ""
        if len(text) > LONGEST_SEARCH or len(terms) > MOST_TERMS:
            notice = (
                f"A search has at most {MOST_TERMS} words and {LONGEST_SEARCH} characters, "
                "so the rest was left out."
            )
        return cls(tuple(words), tuple(requirements), ",".join(written), notice)

    def __bool__(self) -> bool:
        return bool(self.words or self.requirements)

    def finds(self, text: str) -> bool:
        """Whether `text`, which is casefolded, has every word."""
        return all(map(text.__contains__, self.words))

    def selects(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)


def _requirement(term: re.Match[str]) -> LabelRequirement | None:
    if term["absent"]:
        return LabelRequirement(key=term["absent"], operator="DoesNotExist")
    if not term["key"]:
        return None
    values = tuple(each.strip() for each in (term["values"] or term["value"]).split(","))
    if not all(re.fullmatch(_VALUE, value) for value in values):
        return None
    is_negated = (term["sign"] or term["word"].lower()) in ("!=", "notin")
    return LabelRequirement(
        key=term["key"], operator="NotIn" if is_negated else "In", values=values
    )
