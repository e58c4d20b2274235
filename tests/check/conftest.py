"""Fixtures that run `helmspoke check` on files that a test writes."""

import json
import shutil
from pathlib import Path
from string import Template

import pytest

from helmspoke_cli.spec_files import read_spec_files
from helmspoke_cli.yaml_text import dump_all
from tests.cli.conftest import cli

__all__ = ["cli"]


@pytest.fixture
def check(cli, tmp_path):
    """A function that checks objects, and returns each finding as `severity field: message`."""

    def run(objects, *flags, code):
        (tmp_path / "specs.yaml").write_text(dump_all(objects))
        done = cli("check", "-f", tmp_path / "specs.yaml", "-ojson", *flags, code=code)
        findings = json.loads(done.out)["findings"]
        return [f"{each['severity']} {each['field']}: {each['message']}" for each in findings]

    return run


@pytest.fixture
def examples(tmp_path):
    """A copy of `examples/`, with the addresses that the demos fill in."""
    folder = Path(shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "examples"))
    web = "https://example.com/a"
    addresses = {"PLATFORM_URL": web, "CHARTS_URL": web, "ORG_CONFIG_URL": "oci://example.com/a"}
    for demo in ("tour", "showcase"):
        sources = folder / demo / "manifests" / "sources.yaml"
        sources.write_text(Template(sources.read_text()).safe_substitute(addresses))
    return folder


@pytest.fixture
def example_objects(examples):
    """The objects in `examples/`."""
    return [document.body for document in read_spec_files([str(examples)]).documents]
