"""Asks a console for everything. The requests come from its routes, so a new one is included."""

import html
import re

from aiohttp import web

from helmspoke_cli.console import actions, pages
from helmspoke_core.api.kinds import SOURCE_KINDS

_CHANGES_BY_ITSELF = re.compile(r'(data-stamp|name="ticket" value)="[^"]*"')


def subjects_in(namespace, release, release_set, source):
    """The pages of a release, a set, and a source of each kind."""
    sources = (f"/sources/{kind.lower()}/{namespace}/{source}" for kind in SOURCE_KINDS)
    return [f"/releases/{namespace}/{release}", f"/sets/{namespace}/{release_set}", *sources]


def every_request(subjects, queries, overview):
    """Each screen with each query, all that is below each subject, and the overview's problems."""
    router = web.UrlDispatcher()
    for routes in (*pages.ROUTES, *actions.ROUTES):
        router.add_routes(routes)
    problems = map(html.unescape, re.findall(r'href="(/problems/[^"?]*)', overview))
    subjects, found = [*subjects, "/problems/absent", *problems], []
    for route in (each for each in router.routes() if each.method != "HEAD"):
        path, pattern = route.resource.canonical, route.resource.get_info().get("pattern")
        if pattern:
            below = "" if path.endswith("}") else path[path.rindex("/") :]
            paths = [each + below for each in subjects if pattern.fullmatch(each + below)]
        else:
            paths = [path, *(f"{path}?{query}" for query in queries)]
        assert paths, f"no subject reaches {path}"
        found += [(route.method, each) for each in paths]
    return found


def served(visitor, requests):
    """The status and the text of each answer. A POST confirms nothing, so it changes nothing."""
    token, answers = {"X-CSRF-Token": visitor.csrf_token()}, {}
    for method, path in requests:
        answer = visitor.ask(path, method, headers=token)
        assert answer.status_code not in (401, 500), f"{method} {path}"
        answers[method, path] = answer.status_code, _CHANGES_BY_ITSELF.sub("", answer.text)
    return answers


def those_with(word, answers):
    return [request for request, (_, text) in answers.items() if word in text]
