"""Renders templates. All that they print is escaped, so a chart's text stays text."""

from contextvars import ContextVar
from datetime import UTC, datetime

import jinja2
from aiohttp import web

from helmspoke_cli.console.fleet.tones import Tone, tone_of
from helmspoke_cli.console.web import addresses
from helmspoke_cli.console.web.buttons import buttons_of
from helmspoke_cli.console.web.commands import aimed
from helmspoke_cli.console.web.visit import VISIT
from helmspoke_cli.operate.views import formatting
from helmspoke_core.fleet.history import short_revision
from helmspoke_core.fleet.objects import command_argument
from helmspoke_core.fleet.versions import chart_of, running_version
from helmspoke_core.kube.client import Kube
from helmspoke_core.version import VERSION

_kube: ContextVar[Kube | None] = ContextVar("kube")
"""That of the page's user. An imported macro can't see the template's own variables."""

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("helmspoke_cli.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(
    address=addresses.address,
    address_of=addresses.address_of,
    changed=addresses.changed,
    Tone=Tone,
    VERSION=VERSION,
)
_templates.filters.update(
    age=lambda timestamp: formatting.age(timestamp, datetime.now(UTC)),
    aimed=lambda command: aimed(command, _kube.get()),
    argument=command_argument,
    brief=formatting.brief,
    buttons=buttons_of,
    chart=chart_of,
    count=lambda number, noun: f"{number:,} {noun}{'' if number == 1 else 's'}",
    flags=formatting.flags,
    number="{:,}".format,
    running_version=running_version,
    short_revision=short_revision,
    tone=tone_of,
)


def render(
    request: web.Request, template: str, *, status: int = 200, **context: object
) -> web.Response:
    """A template as a response. It also gets `url`, and `visit`, which is None before sign-in."""
    visit = request.get(VISIT)
    _kube.set(visit.user.kube if visit else None)
    shared = {"visit": visit, "url": request.rel_url}
    html = _templates.get_template(template).render(shared | context)
    return web.Response(text=html, status=status, content_type="text/html")
