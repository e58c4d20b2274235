import re
from pathlib import Path

from helmspoke_core.faults import Reason

PAGE = Path(__file__).parents[2] / "docs" / "reasons.md"


def test_every_reason_is_documented_with_its_meaning_and_remedy():
    rows = re.findall(r"^\| `(\w+)` \| .+ \| .+ \|$", PAGE.read_text(), re.MULTILINE)

    assert set(rows) == set(Reason)
