"""The page on sources matches the code."""

import dataclasses
import re
from pathlib import Path

import yaml

from helmspoke_agent.sources.limits import MIB, SourceLimits
from helmspoke_core.api.sources import SOURCE_SPECS

PAGE = (Path(__file__).parents[2] / "docs" / "sources.md").read_text()


def test_each_kind_has_a_valid_example():
    blocks = re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)
    examples = [item for block in blocks for item in yaml.safe_load_all(block)]
    for kind, model in SOURCE_SPECS.items():
        assert [model.model_validate(item["spec"]) for item in examples if item["kind"] == kind]


def test_the_page_states_every_limit():
    stated = {
        flag.replace("-", "_"): int(number.replace(",", "")) * (MIB if unit else 1)
        for flag, number, unit in re.findall(r"\| `--([\w-]+)` \| ([\d,]+)( MiB)? \|", PAGE)
    }
    assert stated == dataclasses.asdict(SourceLimits())
