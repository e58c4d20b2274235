"""Helm versions that are known to be broken, and errors that pass by themselves."""

import pytest

from helmspoke_agent.helm.errors import is_transient
from helmspoke_agent.helm.supported import check_version
from helmspoke_core.faults import UserError


@pytest.mark.parametrize("version", ["v4.1.1", "v4.2.0", "v4.2.2", "v4.2.10+g1", "v4.10.0", "v4.2"])
def test_a_working_helm_is_accepted(version):
    check_version(version)


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("", "is broken"),
        ("v3.19.0", "needs Helm 4"),
        ("v4.0.5", "deletes an object"),
        ("v4.1.0-rc.1", "deletes an object"),
        ("v4.2.1", "deleted a hook"),
        ("v4.2.1+gd591a19", "deleted a hook"),
    ],
)
def test_a_broken_helm_is_refused_with_its_fault(version, cause):
    with pytest.raises(UserError, match=cause):
        check_version(version)


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        (
            'Operation cannot be fulfilled on resourcequotas "q": the object has been modified; '
            "please apply your changes to the latest version and try again",
            True,
        ),
        ('services "a" is forbidden: status unknown for quota: q, resources: services', True),
        ("etcdserver: leader changed", True),
        ('services "a" is forbidden: exceeded quota: q', False),
        ('Apply failed with 1 conflict: conflict with "kubectl"', False),
    ],
)
def test_which_refusals_pass_by_themselves(text, passes):
    assert is_transient(text) is passes
