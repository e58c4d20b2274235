"""The guards against other sites, on every route, for one user and for a team."""

import contextlib
import logging
import re
import socket
from types import SimpleNamespace

import pytest
from aiohttp import web

from helmspoke_cli.console.app import LONGEST_BODY, make_app
from helmspoke_cli.console.fleet.store import Store
from helmspoke_cli.console.server import answering
from helmspoke_cli.console.sign_in.local import LocalSignIn
from tests.console.serving import in_background
from tests.console.signing_in import Visitor, everything, running_provider, team_console

PUBLIC = {"/static/theme.css", "/auth/sign-in", "/auth/callback", "/auth/signed-out"}
PROBES = {"/healthz", "/readyz"}
LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}


async def echo(request):
    return web.Response(text=f"{request.rel_url} {dict(await request.post())}")


async def crash(_):
    raise RuntimeError("what only the log may say")


async def move(_):
    raise web.HTTPFound("/echo")


@contextlib.contextmanager
def local_console():
    """A console with routes that know nothing of the guards, as a future one might."""
    sign_in = LocalSignIn(None, "operator")
    app = make_app(Store(), sign_in, everything, hub="private-hub")
    app.add_routes(
        [web.route("*", "/echo", echo), web.get("/crash", crash), web.get("/move", move)]
    )
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        in_background(answering(app, listener)),
    ):
        port = listener.getsockname()[1]
        origin = f"http://127.0.0.1:{port}"
        user = Visitor(origin)
        user.ask(f"/echo?token={sign_in.token}")
        yield SimpleNamespace(app=app, origin=origin, port=port, token=sign_in.token, user=user)


@pytest.fixture(scope="module")
def local():
    with local_console() as console:
        yield console


@pytest.fixture(scope="module", params=["local", "team"])
def either(request, tmp_path_factory):
    if request.param == "local":
        yield request.getfixturevalue("local")
        return
    with (
        running_provider() as provider,
        team_console(provider, tmp_path_factory.mktemp("t")) as team,
    ):
        team.user = team.visitor()
        team.user.sign_in()
        yield team


def requests_of(app):
    """A method and a path for each route, and two requests that match none."""
    found = {("GET", "/none"), ("DELETE", "/static/theme.css")}
    for route in app.router.routes():
        path = re.sub(r"\{.*?\}", "x", route.resource.canonical)
        path = "/static/theme.css" if path == "/static" else path
        if route.method != "HEAD":
            found.add(("POST" if route.method == "*" else route.method, path))
    return sorted(found)


def assert_guarded(response):
    headers = response.headers
    policy = dict(each.split(" ", 1) for each in headers["Content-Security-Policy"].split("; "))
    assert {policy[name] for name in ("default-src", "frame-ancestors", "base-uri")} == {"'none'"}
    assert policy["form-action"] == "'self'" and set(policy.values()) == {"'none'", "'self'"}
    assert headers["X-Content-Type-Options"] == "nosniff"
    for name in ("Referrer-Policy", "Cross-Origin-Opener-Policy", "Cross-Origin-Resource-Policy"):
        assert headers[name] == "same-origin"
    is_file = response.ok and "/static/" in response.url
    assert headers["Cache-Control"] == ("no-cache" if is_file else "no-store")
    assert not [name for name in headers if name.lower().startswith("access-control-")]


def assert_refused(response, status, words=""):
    where = f"{response.request.method} {response.url}"
    assert response.status_code == status, where
    assert_guarded(response)
    assert 'id="refusal"' in response.text and words in response.text, where
    assert not re.search("private-hub|operator|viewer@|csrf", response.text), where


def test_every_route_needs_a_user_except_the_few_that_are_public(either):
    stranger = Visitor(either.origin, **{"X-Requested-With": "fetch"})
    for method, path in requests_of(either.app):
        if method != "GET" or path not in PUBLIC | PROBES:
            assert_refused(stranger.ask(path, method, stream=True), 401)


def test_every_route_has_the_headers_even_a_file_a_stream_or_an_error(either):
    for method, path in requests_of(either.app):
        with either.user.ask(path, method, stream=True) as response:
            assert_guarded(response)


def test_every_route_refuses_another_host_and_another_site(either):
    token = {"X-CSRF-Token": either.user.csrf_token()}
    for method, path in requests_of(either.app):
        for headers, words in (
            ({"Host": "rebound.example"}, "host name"),
            ({"Origin": "https://other.example"}, "Another site"),
            ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, "Another site"),
        ):
            if path not in PROBES:
                response = either.user.ask(path, method, headers=token | headers, stream=True)
                assert_refused(response, 403, words)


def test_every_route_that_is_not_a_get_needs_the_csrf_token(either):
    changing = [each for each in requests_of(either.app) if each[0] != "GET"]
    for method, path in changing:
        response = either.user.ask(path, method, headers={"Origin": either.origin})
        assert_refused(response, 403, "did not come from a current page")
    assert len(changing) > 2


def test_a_link_from_another_site_opens_but_not_in_a_frame_or_as_a_form(either):
    assert "Signed in as" in either.user.ask("/none", headers=LINK).text
    assert_refused(either.user.ask("/none", headers=LINK | {"Sec-Fetch-Dest": "iframe"}), 403)
    form = {"csrf": either.user.csrf_token()}
    assert_refused(either.user.ask("/none", "POST", data=form, headers=LINK), 403, "Another site")


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("127.0.0.1:{}", "localhost:{}", "LOCALHOST:{}", "[::1]:{}")),
        ("localhost:8000", 200),  # through a tunnel
        *((host, 403) for host in ("localhost.example:{}", "127.0.0.1.example:{}", "0.0.0.0:{}")),
        *((host, 403) for host in ("a.example@localhost:{}", "localhost:{}.example", "[::]:{}")),
    ],
)
def test_on_localhost_the_host_must_be_a_name_of_this_machine(local, host, status):
    headers = {"Host": host.format(local.port), "Authorization": f"Bearer {local.token}"}
    assert Visitor(local.origin).ask("/echo", headers=headers).status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://127.0.0.1"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "cors"},
    ],
)
def test_another_port_of_localhost_is_another_site(local, headers):
    assert_refused(local.user.ask("/echo", headers=headers), 403, "Another site")


def test_the_csrf_token_is_taken_from_a_field_or_a_header_and_only_its_own_console_s(local):
    token, post = local.user.csrf_token(), lambda **sent: local.user.ask("/echo", "POST", **sent)
    assert "'to': '3'" in post(data={"csrf": token, "to": 3}, headers={"Origin": local.origin}).text
    assert post(headers={"X-CSRF-Token": token}).ok
    assert post(files={"csrf": (None, token)}).ok
    with local_console() as other:
        foreign = other.user.csrf_token()
    for wrong in (foreign, "", "é", token[:-2], token[:64] * 2):
        assert_refused(post(data={"csrf": wrong}), 403)
    assert_refused(post(params={"csrf": token}), 403)
    for kind in ("multipart/form-data", "application/x-www-form-urlencoded; charset=none"):
        assert_refused(post(data=b"\xff", headers={"Content-Type": kind}), 403)


def test_a_body_is_bounded_whether_or_not_it_states_its_length(local):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    headers, body = form | {"X-CSRF-Token": local.user.csrf_token()}, b"a" * (LONGEST_BODY + 1)
    for data in (body, iter([body])):
        assert_refused(local.user.ask("/echo", "POST", data=data, headers=headers), 413)


def test_a_crash_gives_a_page_with_no_traceback_and_a_log_with_no_token(local, caplog):
    response = local.user.ask(f"/crash?token={local.token}")
    assert_refused(response, 500, "log has the details")
    assert "only the log" not in response.text and "only the log" in caplog.text
    assert local.token not in caplog.text


def test_a_request_that_is_too_long_is_not_logged_with_its_token(local, caplog):
    caplog.set_level(logging.DEBUG, "helmspoke_cli")
    assert local.user.ask(f"/?token={local.token}&q={'a' * 9000}").status_code == 400
    assert local.token not in caplog.text


def test_the_token_opens_any_page_at_once_and_leaves_a_cookie_for_this_port(local):
    visitor = Visitor(local.origin)
    response = visitor.ask(f"/echo?q=web&token={local.token}")
    assert response.text == "/echo?q=web {}", "no handler, and so no page, gets the token"
    cookie = response.headers["Set-Cookie"]
    assert re.fullmatch(rf"helmspoke-{local.port}=\S+; HttpOnly; Path=/; SameSite=Lax", cookie)
    assert local.token not in cookie
    assert visitor.is_signed_in()


def test_the_token_leaves_its_cookie_even_if_the_page_redirects(local):
    visitor = Visitor(local.origin)
    assert visitor.ask(f"/move?token={local.token}").status_code == 302
    assert visitor.is_signed_in()


def test_a_wrong_token_gets_a_page_that_says_what_to_do(local):
    for wrong in ("", "%C3%A9", local.token[:-1], f"{local.token}x"):
        for sent in (
            {"params": f"token={wrong}"},
            {"headers": {"Authorization": f"Bearer {wrong}"}},
            {"cookies": {f"helmspoke-{local.port}": wrong}},
        ):
            response = Visitor(local.origin).ask("/", **sent)
            assert_refused(response, 401, "helmspoke ui")
            assert "Set-Cookie" not in response.headers


def test_the_cookies_of_other_programs_on_localhost_do_no_harm(local):
    cookies = (
        f'a={"x" * 9000}; b={{"c": 1}}; d; ' + local.user.ask("/echo").request.headers["Cookie"]
    )
    assert Visitor(local.origin).ask("/echo", headers={"Cookie": cookies}).ok


def test_a_static_file_is_revalidated_and_nothing_beside_it_is_served(local):
    stranger = Visitor(local.origin)
    tag = stranger.ask("/static/theme.css").headers["ETag"]
    unchanged = stranger.ask("/static/theme.css", headers={"If-None-Match": tag})
    assert unchanged.status_code == 304
    assert_guarded(unchanged)
    for path in ("/static/", "/static/..%2Fapp.py", "/static/none.css", "/healthz"):
        assert stranger.ask(path).status_code in (401, 403, 404)
