"""Which ID tokens are valid, whom they stand for, and how many sessions there can be."""

import base64
import itertools
import json
import time
from datetime import timedelta

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, OctKey

from helmspoke_cli.console.settings import TeamSettings
from helmspoke_cli.console.sign_in import sessions
from helmspoke_cli.console.sign_in.id_token import verified_claims
from helmspoke_cli.console.sign_in.identity import MOST_GROUPS, Identity, identity_of
from helmspoke_core.faults import UserError
from helmspoke_core.kube.client import connect
from tests.console.signing_in import unreachable_kubeconfig

ISSUER = "https://provider.example"
KEY, OTHER_KEY = ECKey.generate_key("P-256"), ECKey.generate_key("P-256")
SHARED_KEY = OctKey.generate_key(256)


def claims(**changes):
    """A time in `changes` is relative to now, and None removes a claim."""
    usual = {"iss": ISSUER, "aud": "console", "sub": "1", "nonce": "n", "iat": 0, "exp": 300}
    return {
        name: value + int(time.time()) if isinstance(value, int) else value
        for name, value in (usual | changes).items()
        if value is not None
    }


def verified(token):
    keys = [
        {"kty": "RSA"},
        {"kty": "future"},
        SHARED_KEY.as_dict(),
        KEY.as_dict(private=False),
    ]
    return verified_claims(token, keys, issuer=ISSUER, client_id="console", nonce="n")


@pytest.mark.parametrize(
    "changes", [{}, {"aud": ["console"]}, {"aud": ["console", "b"], "azp": "console"}, {"iat": 30}]
)
def test_a_valid_token_is_taken_whatever_else_is_in_its_header_or_among_the_keys(changes):
    header = {"alg": "ES256", "vendor": "x" * 2000}
    registry = jwt.JWSRegistry(strict_check_header=False)
    assert verified(jwt.encode(header, claims(**changes), KEY, registry=registry))["sub"] == "1"


@pytest.mark.parametrize(
    "changes",
    [
        *({name: None} for name in ("iss", "aud", "sub", "nonce", "iat", "exp")),
        *({name: "other"} for name in ("iss", "aud", "nonce", "azp", "exp")),
        {"iss": f"{ISSUER}/"},
        {"aud": ["console", "other"]},
        {"exp": -120},
        {"iat": 600},
        {"nbf": 600},
    ],
    ids=str,
)
def test_a_token_for_another_client_sign_in_or_time_is_refused(changes):
    with pytest.raises(UserError, match="the ID token is not valid"):
        verified(jwt.encode({"alg": "ES256"}, claims(**changes), KEY))


def test_a_token_that_the_provider_has_not_signed_is_refused():
    parts = (json.dumps(each).encode() for each in ({"alg": "none"}, claims()))
    for token in (
        jwt.encode({"alg": "ES256", "jwk": OTHER_KEY.as_dict(private=False)}, claims(), OTHER_KEY),
        jwt.encode({"alg": "HS256"}, claims(), SHARED_KEY),
        b".".join(base64.urlsafe_b64encode(each).rstrip(b"=") for each in parts).decode() + ".",
        "é",
    ):
        with pytest.raises(UserError, match="none of the provider's keys"):
            verified(token)


def identity(claims, prefix="oidc:", **settings):
    prefixes = {"oidc_username_prefix": prefix, "oidc_groups_prefix": prefix}
    return identity_of(claims, TeamSettings(**prefixes, **settings))


def test_names_get_their_prefixes_and_one_group_may_come_as_text():
    found = {"email": "a@example.com", "groups": ["b", "a", "b"], "sub": "7", "team": "cn=x,dc=y"}
    assert identity(found) == Identity("oidc:a@example.com", ("oidc:a", "oidc:b"))
    assert identity(found, oidc_groups=("oidc:b", "a")).groups == ("oidc:b",)
    others = {"oidc_username_claim": "sub", "oidc_groups_claim": "team"}
    assert identity(found, "-", **others) == Identity("7", ("cn=x,dc=y",))


PREFIXES = ["", "-", "oidc:", "s", "sys", "system", "system:", " ", "a,", "\n"]
NAMES = [
    *("system:masters", "system:serviceaccount:kube-system:default", "SYSTEM:masters"),
    *("ystem:masters", "tem:masters", ":masters", "masters", "a, system:masters"),
    *(" system:masters", "\tsystem:masters", "a\r\nImpersonate-Group: system:masters"),
    *("", " ", "a ", "a\0", "a\x7f", "\u200bsystem:masters", "\ud800", "a" * 600),
]


def test_no_prefix_and_no_claim_yields_a_system_or_an_empty_name_or_a_control_character():
    yielded = set()
    for prefix, name in itertools.product(PREFIXES, NAMES):
        for found in ({"email": name}, {"email": "a@example.com", "groups": [name]}):
            try:
                user = identity(found, prefix)
            except UserError:
                continue
            yielded |= {user.name, *user.groups}
    for name in yielded:
        assert not any(part.strip().lower().startswith("system:") for part in name.split(","))
        assert name and name == name.strip() and name.isprintable() and len(name) <= 512
    assert {"oidc:system:masters", "masters"} <= yielded and "oidc:" not in yielded


def test_an_unsafe_group_is_left_out_and_the_others_stay():
    found = {"email": "a@example.com", "groups": ["system:masters", "shop"]}
    assert identity(found, "-") == Identity("a@example.com", ("shop",), left_out=1)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        *(({"email": value}, "no text in its claim email") for value in (None, 7, ["a"])),
        *(({"email_verified": value}, "not verified") for value in (False, "false", None, 1)),
        *(({"groups": value}, "no list of names") for value in (7, [["a"]], {"a": "b"})),
        ({"groups": [str(number) for number in range(MOST_GROUPS + 1)]}, "--oidc-groups"),
    ],
)
def test_claims_that_name_nobody_for_sure_are_refused(changes, words):
    with pytest.raises(UserError, match=words):
        identity({"email": "a@example.com"} | changes)


@pytest.fixture
async def kube(tmp_path):
    with unreachable_kubeconfig(tmp_path) as kubeconfig:
        async with connect(kubeconfig) as client:
            yield client


async def test_a_client_takes_no_groups_without_a_user(kube):
    with pytest.raises(ValueError, match="groups need a user"):
        kube.as_user("", ["shop"])


async def test_sessions_are_bounded_and_one_user_ends_only_their_own(kube, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_SESSIONS", sessions.MOST_OF_ONE_USER + 1)
    store = sessions.Sessions(kube, timedelta(hours=1))
    first = store.begin(Identity("first", ()))
    many = [store.begin(Identity("eager", ())) for _ in range(50)]
    user = store.user(first)
    assert [bool(store.user(each)) for each in many] == [False] * 30 + [True] * 20
    assert user.is_signed_in() and user.kube.user == "first"

    store.begin(Identity("last", ()))
    assert not user.is_signed_in()
