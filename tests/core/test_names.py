"""Names of Helm releases and URLs, the sharing annotation, durations and origins of values."""

import pytest

from helmspoke_agent.inputs.origins import summarise_origins
from helmspoke_core.api.base import seconds
from helmspoke_core.api.kinds import HELM_RELEASE, Key
from helmspoke_core.api.names import SHARE_WITH, is_shared
from helmspoke_core.api.release import ReleaseSpec

LONG = "a-very-long-target-namespace-name"


@pytest.mark.parametrize(
    ("name", "spec", "expected"),
    [
        ("web", {}, ("apps", "web")),
        ("web", {"targetNamespace": "apps"}, ("apps", "apps-web")),
        ("web", {"targetNamespace": "shop", "releaseName": "store"}, ("shop", "store")),
        (
            "with-a-long-release-name",
            {"targetNamespace": LONG},
            (LONG, f"{LONG}-with-a-b03372fdb640"),
        ),
    ],
)
def test_a_helm_release_is_named_as_flux_names_it(name, spec, expected):
    parsed = ReleaseSpec.model_validate({"cluster": "east", **spec})

    assert parsed.helm_key(Key("apps", name)) == expected


@pytest.mark.parametrize(
    ("annotation", "shared"),
    [
        ("", False),
        ("apps", True),
        ("a, apps ,b", True),
        ("*", True),
        ("apps-2", False),
        ("ap*", False),
    ],
)
def test_share_with_lists_whole_namespaces(annotation, shared):
    assert is_shared({SHARE_WITH: annotation}, "apps") is shared


@pytest.mark.parametrize(("text", "length"), [("1h30m", 5400), ("1.5s", 1.5), ("1m500ms", 60.5)])
def test_durations(text, length):
    assert seconds(text) == length


def test_a_name_cannot_reach_another_url():
    assert HELM_RELEASE.path("a/b", "../c?d").endswith("/namespaces/a%2Fb/helmreleases/..%2Fc%3Fd")


def test_the_origins_of_many_keys_are_cut_to_their_parents():
    origins = {f"rbac.users.user-{n}": "file" for n in range(5000)} | {r"a\.b.c": "inline"}

    shown = {origin.input: origin.keys for origin in summarise_origins(origins)}

    assert shown == {"file": ("rbac.users",), "inline": (r"a\.b.c",)}
