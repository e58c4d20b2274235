"""Versions and ranges as people write them. `tests/values` compares generated ones with Helm."""

import itertools

import pytest

from helmspoke_core.faults import Fault
from helmspoke_helm.versions import Range, Version
from tests.values.helm import Helm, HelmRefused

VERSIONS = """
    0.0.0 0.0.1 0.1.0 1 v1 1.2 v1.2 1.2.3 v1.2.3 01.02.03 1.2.3+b 1.2.3+01 1.2.3-0 1.2.3-rc.1
    1.2.3-rc1+b.2 1.2.3--x 1.2.3-1-gabc123 1.2.3-SNAPSHOT 1.2-beta 1-2 1.3.0-0 2.0.0 2.0.0-alpha
    0.0.0-20310405120000-abcdef 2031.04.05 2031.4.5-1 20310405 1.30.2-eks-1552ad0 103.1.0+up1.2.3
""".split()  # noqa: SIM905
RANGES = [
    "*", "x", "X.x", "*.*.*", "*-0", "x.x.x-0", "1", "v1", "1.x", "1.x.x", "1.*", "1.x-0",
    "1.x.3", "=1.2.3", "= v1.2.3", "1.2.3+other", "01.02.03", "2031.04.x", " 1.2.3 ", "1.2.3\n",
    "~1", "~> 1.2", "^0", "^0.0", "^0.x", "^*", "~*", "~0.0.0", "^1.2.3-0", ">1", ">*", "<*",
    "<=1.x", "=>1.2", "=<1.2", ">=1.0.0-0", ">= 1.2, < 2", ">=1.2 <2.0.0-0", ">0.0.0-0",
    "!=1.2.3", "!=1.x", "!=*", "!=1.2.x-0", "1 - 2", "1.2.3-0 - 2.x", "1-2", "1.x||2.x",
    "<1 || >=2.0.0-0", "1.2 1.2.3", ">=1.20.0-0 <1.31.0-0",
]  # fmt: skip


@pytest.fixture
def helm(tools, tmp_path):
    return Helm(tools / "helm", tmp_path)


def test_a_range_admits_what_helm_admits(helm):
    cases = list(itertools.product(RANGES, VERSIONS))
    verdicts = helm.evaluate("semverCompare (first .) (last .)", cases)

    ours = [Version.parse(version) in Range.parse(text) for text, version in cases]

    assert [c for c, a, b in zip(cases, ours, verdicts, strict=True) if a != (b == "true")] == []


@pytest.mark.parametrize(
    "text", ["V1.2.3", "1.2.3.4", "1.2.3_b", "1.2.3-", "1.2.3-01", "1.2.", " 1.2.3"]
)
def test_what_helm_takes_for_no_version_is_none(helm, text):
    with pytest.raises(HelmRefused):
        helm.evaluate("semver .", [text])
    assert Version.parse(text) is None


@pytest.mark.parametrize(
    "text", ["latest", "==1.2.3", "1.x,", ">=1 && <2", "1.2.3.x", "[1,2)", "~=1.2", "1.x ||"]
)
def test_what_helm_takes_for_no_range_is_refused(helm, text):
    with pytest.raises(HelmRefused):
        helm.evaluate('semverCompare . "1.2.3"', [text])
    with pytest.raises(Fault):
        Range.parse(text)
