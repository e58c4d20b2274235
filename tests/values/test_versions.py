"""Choosing a version from a semver range."""

import pytest

from helmspoke_core.faults import Fault, Reason
from helmspoke_helm.versions import highest

VERSIONS = ["0.0.3", "0.0.4", "0.2.3", "0.2.9", "1.2.3", "v1.2.10", "1.3.0", "2.0.0-rc.1", "latest"]


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("", "1.3.0"),
        ("*", "1.3.0"),
        ("1.2", "v1.2.10"),
        ("1.2.x", "v1.2.10"),
        ("1.2.10", "v1.2.10"),
        ("~1.2.3", "v1.2.10"),
        ("^1.2.3", "1.3.0"),
        ("^0.2.3", "0.2.9"),
        ("^0.0.3", "0.0.3"),
        (">1.2 <1.3", None),
        (">=1.0.0, !=1.3.0", "v1.2.10"),
        ("0.1 - 1.2.3", "1.2.3"),
        ("0.0.x || 0.2.x", "0.2.9"),
        (">=1.2.9-0 <2.0.0", "2.0.0-rc.1"),
        ("2.x", None),
    ],
)
def test_the_highest_version_in_range_is_picked(constraint, expected):
    assert highest(VERSIONS, constraint) == expected


def test_strict_skips_tags_with_fewer_than_three_numbers():
    tags = ["v2", "1.9", "v1.02.3", "20310405"]
    assert highest(tags, "*", strict=True) == "v1.02.3"
    assert highest(tags, "*") == "20310405"


def test_the_earlier_of_equal_versions_wins_unless_one_is_named():
    assert highest(["1.0.0+a", "1.0.0+b"], "1.x") == "1.0.0+a"
    assert highest(["1.0.0+b", "1.0.0+a"], "1.x") == "1.0.0+b"
    assert highest(["1.0.0+a", "1.0.0+b"], "1.0.0+b") == "1.0.0+b"


@pytest.mark.parametrize("tag", ["1.0.0-01", "1.0.0.0", "1.0.0\n", "٩.٩.٩", f"{2**64}.0.0", ""])
def test_what_is_no_version_is_skipped(tag):
    assert highest([tag], ">=0.0.0-0") is None


@pytest.mark.parametrize(
    "constraint", ["latest", " ", ">=", "1.x ||", ">=1<2", "1.2.3.4", "1 " * 200 + "!", "1," * 999]
)
def test_an_invalid_range_is_a_fault_even_without_candidates(constraint):
    with pytest.raises(Fault, match="is not a version or a version range") as caught:
        highest([], constraint)
    assert caught.value.reason is Reason.SOURCE_NOT_READY
