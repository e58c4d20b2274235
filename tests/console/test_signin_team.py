"""Signing in to a team's console, against a test provider."""

import contextlib
import html
import json
import logging
import re
import time
from datetime import timedelta

import pytest
import time_machine
from yarl import URL

from helmspoke_cli.console.sign_in import attempts
from helmspoke_core import logs
from helmspoke_core.faults import UserError
from helmspoke_core.pki import Authority
from tests.console.signing_in import running_provider, team_console


@pytest.fixture(scope="module")
def shared_provider():
    with running_provider() as running:
        yield running


@pytest.fixture
def provider(shared_provider):
    shared_provider.down, shared_provider.discovery = False, {}
    return shared_provider


@pytest.fixture
def start(provider, tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(team_console(provider, tmp_path, **settings))


@pytest.fixture
def visitor(start):
    return start().visitor()


def later(**length):
    return time_machine.travel(time.time() + timedelta(**length).total_seconds())


def refusal(response):
    return response.status_code, html.unescape(re.search('"message">(.*?)<', response.text)[1])


def test_a_shared_address_opens_after_signing_in_with_a_code_and_pkce(visitor):
    page = "/releases?q=a%26b+c&namespace=shop"
    asked = URL(visitor.ask(page).headers["Location"]).query
    assert (asked["response_type"], asked["code_challenge_method"]) == ("code", "S256")
    assert (asked["scope"], asked["client_id"]) == ("openid email profile", "console")

    answer = visitor.sign_in("viewer@example.com", page)

    assert URL(answer.headers["Location"]) == URL(page)
    assert "Signed in as oidc:viewer@example.com" in visitor.ask("/none").text


def test_a_stolen_code_is_useless_in_another_sign_in(start):
    team = start()
    victim, thief = team.visitor(), team.visitor()
    code = URL(victim.at_provider("viewer@example.com")).query["code"]
    answer = thief.ask(URL(thief.at_provider("other@example.com")).update_query(code=code))
    assert "invalid_grant" in refusal(answer)[1]
    assert not thief.is_signed_in()


def test_a_sign_in_ends_only_in_its_own_browser_in_time_and_once(start):
    team = start()
    visitor, other = team.visitor(), team.visitor()
    callback = visitor.at_provider("viewer@example.com")
    assert other.ask(callback).status_code == 403
    other.ask("/")  # Now it has a sign-in of its own.
    assert "another browser" in refusal(other.ask(callback))[1]
    assert visitor.ask(URL(callback).update_query(state="é")).status_code == 403
    cookies = visitor.http.cookies.get_dict()
    with later(seconds=attempts.SECONDS + 5):
        assert "too old" in refusal(team.visitor().ask(callback, cookies=cookies))[1]

    assert visitor.ask(callback).status_code == 303
    assert visitor.ask(callback).status_code == 403


def test_two_tabs_sign_in_at_once_and_the_earlier_session_ends(start):
    team = start()
    visitor = team.visitor()
    first, second = (
        visitor.at_provider("viewer@example.com", page) for page in ("/sets", "/fleet")
    )
    assert visitor.ask(first).headers["Location"] == "/sets"
    earlier = visitor.http.cookies.get_dict()
    assert visitor.ask(second).headers["Location"] == "/fleet"
    assert team.visitor().ask("/none", cookies=earlier).status_code == 303


def test_no_address_leads_to_another_site_after_signing_in(visitor):
    for target in ("//other.example", "https://other.example", "/\\other.example", "/\t/other"):
        start = URL("/auth/sign-in").with_query(to=target)
        assert visitor.sign_in(path=start).headers["Location"] == "/"


def test_a_refusal_at_the_provider_is_shown_as_text_with_a_way_to_try_again(visitor):
    state = URL(visitor.ask("/fleet").headers["Location"]).query["state"]
    answer = visitor.ask("/auth/callback", params={"state": state, "error": "<b>denied"})
    assert refusal(answer) == (403, "The provider did not sign you in (<b>denied).")
    assert 'href="/auth/sign-in?to=/fleet"' in answer.text and "<b>" not in answer.text


def test_an_answer_in_the_name_of_another_provider_is_refused(visitor):
    callback = URL(visitor.at_provider("viewer@example.com"))
    answer = visitor.ask(callback.update_query(iss="https://other.example"))
    assert "Another provider" in refusal(answer)[1]


def test_a_provider_s_system_user_gets_no_session(start, provider):
    visitor = start(oidc_username_prefix="-").visitor()
    answer = visitor.sign_in(provider.knows("intruder", email="system:admin"))
    assert refusal(answer)[0] == 403 and "Kubernetes reserves" in answer.text
    assert not visitor.is_signed_in()


def test_a_user_with_hundreds_of_groups_has_a_small_cookie(visitor, provider):
    groups = [f"cn=team-{number},ou=groups,dc=example,dc=com{'-' * 90}" for number in range(900)]
    answer = visitor.sign_in(provider.knows("busy", email="busy@example.com", groups=groups))
    assert len(answer.headers["Set-Cookie"]) < 200
    assert visitor.is_signed_in()


def test_a_session_expires_whatever_the_cookie_says_and_its_stream_ends(start):
    team = start(session_lifetime=timedelta(hours=2))
    visitor = team.visitor()
    visitor.sign_in()
    kept = team.visitor(Cookie=visitor.ask("/none").request.headers["Cookie"])
    with later(minutes=119):
        assert kept.is_signed_in()
    with kept.ask("/events", stream=True) as stream, later(minutes=121):
        assert kept.ask("/fleet").status_code == 303
        assert kept.ask("/events").status_code == 401
        for headers in ({"X-Requested-With": "fetch"}, {"Sec-Fetch-Site": "same-origin"}):
            answer = kept.ask("/fleet", headers=headers)
            assert answer.status_code == 401 and "/auth/sign-in?to=/fleet" in answer.text
        assert stream.text.startswith("event: hello"), "the whole text needs the stream's end"


def test_signing_out_ends_the_session_on_the_server(start):
    team = start()
    visitor = team.visitor()
    visitor.sign_in()
    kept = team.visitor(Cookie=visitor.ask("/none").request.headers["Cookie"])
    assert visitor.ask("/auth/sign-out").status_code == 405

    answer = visitor.ask("/auth/sign-out", "POST", data={"csrf": visitor.csrf_token()})

    assert "You have signed out" in visitor.ask(answer.headers["Location"]).text
    assert not kept.is_signed_in()


def test_one_user_s_csrf_token_is_no_good_for_another(start):
    team = start()
    one, other = team.visitor(), team.visitor()
    one.sign_in("viewer@example.com")
    other.sign_in("other@example.com")
    assert one.ask("/auth/sign-out", "POST", data={"csrf": other.csrf_token()}).status_code == 403


def test_a_page_of_an_earlier_session_cannot_fetch_with_a_later_one(visitor):
    visitor.sign_in("viewer@example.com")
    earlier = visitor.csrf_token()
    visitor.sign_in("other@example.com", "/auth/sign-in")

    for token, status in ((earlier, 401), (visitor.csrf_token(), 200)):
        assert visitor.ask("/", headers={"X-CSRF-Token": token}).status_code == status


def test_pages_are_compressed_but_never_with_a_constant_secret_or_for_another_site(visitor):
    visitor.sign_in()
    assert visitor.ask("/none").headers["Content-Encoding"] == "gzip"
    assert visitor.csrf_token()[64:] != visitor.csrf_token()[64:]
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    assert "Content-Encoding" not in visitor.ask("/none", headers=link).headers


def test_the_console_starts_while_the_provider_is_down_and_recovers(start, provider):
    provider.down = True
    visitor = start().visitor()
    assert visitor.ask("/readyz").ok
    assert refusal(visitor.ask("/"))[0] == 502
    provider.down = False
    visitor.sign_in()
    provider.down = True
    assert visitor.is_signed_in()


def test_a_new_signing_key_counts_at_once(start, provider):
    team = start()
    assert team.visitor().sign_in().status_code == 303
    provider.rotate_key()
    assert team.visitor().sign_in().status_code == 303


@pytest.mark.parametrize(
    ("discovery", "words"),
    [
        ({"issuer": "https://other.example"}, "set --oidc-issuer to exactly its name"),
        ({"authorization_endpoint": "http://other.example/in"}, "must use https://"),
        ({"jwks_uri": None}, "is not OpenID Connect"),
    ],
)
def test_a_provider_that_is_not_what_it_should_be_is_not_used(visitor, provider, discovery, words):
    provider.discovery = discovery
    status, message = refusal(visitor.ask("/"))
    assert status == 502 and words in message


def test_groups_are_asked_for_if_the_provider_has_that_scope(start, provider):
    provider.discovery = {"scopes_supported": ["openid", "groups"]}
    for scopes, asked in (((), "openid email profile groups"), (("a", "openid"), "openid a")):
        page = start(oidc_scopes=scopes).visitor().ask("/").headers["Location"]
        assert URL(page).query["scope"] == asked


def test_the_client_s_secret_is_read_anew_and_sent_as_the_provider_wants(start, provider, tmp_path):
    (file := tmp_path / "secret").write_text("first\n")
    team = start(oidc_client_secret_file=file)
    file.write_text("se:cond\n")
    assert team.visitor().sign_in().status_code == 303
    assert provider.redeemed[-1][1].password == "se%3Acond"

    provider.discovery = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    assert start(oidc_client_secret_file=file).visitor().sign_in().status_code == 303
    assert provider.redeemed[-1][0]["client_secret"] == "se:cond"


def test_a_provider_with_a_private_ca_needs_its_file(tmp_path):
    ca, ca_file, pair = Authority.create("provider"), tmp_path / "ca.crt", tmp_path / "pair"
    ca_file.write_bytes(ca.certificate_pem)
    pair.write_bytes(b"".join(ca.sign_server(["127.0.0.1"], timedelta(days=1))))
    with running_provider(tls=(pair, pair)) as provider:
        with team_console(provider, tmp_path) as team:
            assert "--oidc-ca-file" in refusal(team.visitor().ask("/"))[1]
        with team_console(provider, tmp_path, oidc_ca_file=ca_file) as team:
            visitor = team.visitor()
            visitor.http.verify = str(ca_file)
            assert visitor.sign_in().status_code == 303


def test_behind_https_the_cookies_are_secure_and_only_probes_need_no_host(start):
    team = start(public_url="https://console.example")
    answer = team.visitor(Host="Console.example:443", Origin="https://console.example").ask("/")
    asked = URL(answer.headers["Location"]).query
    assert asked["redirect_uri"] == "https://console.example/auth/callback"
    assert re.fullmatch(
        "__Host-.*; HttpOnly; .*; SameSite=Lax; Secure", answer.headers["Set-Cookie"]
    )
    assert answer.headers["Strict-Transport-Security"] == "max-age=31536000"
    for headers in ({}, {"Host": "console.example:8443"}, {"X-Forwarded-Host": "console.example"}):
        assert team.visitor(**headers).ask("/").status_code == 403
    assert (
        team.visitor(Host="console.example", Origin="http://console.example").ask("/").ok is False
    )

    kubelet, team.store.loading = team.visitor(), True
    assert [kubelet.ask(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 503]
    team.store.loading = False
    assert kubelet.ask("/readyz").ok


def test_each_sign_in_and_each_post_is_logged_with_its_user_and_no_secret(visitor, caplog):
    caplog.set_level(logging.INFO, "helmspoke_cli")
    caplog.handler.setFormatter(logs._Formatter(as_json=True))
    visitor.sign_in()
    visitor.ask("/auth/sign-out", "POST")
    visitor.ask("/auth/sign-out", "POST", data={"csrf": visitor.csrf_token()})

    lines = [json.loads(line) for line in caplog.text.splitlines() if "helmspoke_cli" in line]
    user, post = {"user": "oidc:viewer@example.com"}, {"message": "POST", "path": "/auth/sign-out"}
    assert [
        {k: v for k, v in each.items() if k not in ("time", "level", "logger")} for each in lines
    ] == [
        user | {"message": "signed in", "groups": "0"},
        user | post | {"status": "403"},
        user | post | {"status": "303"},
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"oidc_issuer": "http://provider.example"}, "give an https:// URL"),
        ({"oidc_client_id": ""}, "needs --oidc-client-id"),
        ({"oidc_groups_prefix": "system:"}, "--oidc-groups-prefix"),
        ({"oidc_username_prefix": " "}, "--oidc-username-prefix"),
        ({"session_lifetime": timedelta()}, "--session-lifetime"),
    ],
)
def test_settings_that_cannot_work_stop_the_start(start, settings, words):
    with pytest.raises(UserError, match=words):
        start(**settings)


@pytest.mark.parametrize("setting", ["oidc_ca_file", "oidc_client_secret_file"])
def test_a_file_that_is_missing_or_empty_stops_the_start(start, tmp_path, setting):
    (tmp_path / "empty").touch()
    for name in ("missing", "empty"):
        with pytest.raises(UserError, match=f"{name}.*--{setting.replace('_', '-')}"):
            start(**{setting: tmp_path / name})
