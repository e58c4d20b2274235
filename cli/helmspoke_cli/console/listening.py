"""The socket that the console listens on, and the address at which users reach it."""

import contextlib
import errno
import socket

from yarl import URL

from helmspoke_cli.console.settings import ConsoleSettings, TeamSettings
from helmspoke_cli.console.sign_in.guards import is_loopback, is_private
from helmspoke_core.faults import UserError
from helmspoke_core.settings import listen_address

USUAL_PORT = 4356


def chosen_address(settings: ConsoleSettings) -> tuple[str | None, int]:
    """The host and the port to listen on. Raises `UserError` if that would not be safe."""
    usual = f"127.0.0.1:{USUAL_PORT}"
    try:
        host, port = listen_address(settings.listen or usual, "--listen")
    except UserError:  # Its example is an address that the console would refuse.
        raise UserError(
            f"--listen is {settings.listen!r}, but must be HOST:PORT, such as {usual}"
        ) from None
    team = settings.team
    if not team.oidc_issuer and team != TeamSettings():
        raise UserError("the flags for a team need --oidc-issuer: name the provider with it")
    if is_loopback(host):
        # `localhost` may also mean ::1, where another program could have the same port.
        return "127.0.0.1" if host == "localhost" else host, port
    if not team.oidc_issuer:
        raise UserError(
            f"--listen {settings.listen} would let other machines in, and the token would cross "
            "the network unencrypted. Listen on 127.0.0.1, with an SSH tunnel if you need one. "
            "To share the console, sign users in with OIDC: see --oidc-issuer."
        )
    if not team.public_url:
        raise UserError(
            f"--listen {settings.listen} needs --public-url: the address that users open"
        )
    return host, port


def listen(settings: ConsoleSettings) -> socket.socket:
    """A socket that listens. Raises `UserError` if there can be none."""
    host, port = chosen_address(settings)
    try:
        return _bind(host, port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            problem = str(error.strerror).partition(" (while")[0]
        elif settings.listen:
            problem = "Another program has that port"
        else:
            return _bind(host, 0)
    raise UserError(
        f"cannot listen on {settings.listen or host}: {problem}. "
        "Choose another address with --listen. The port 0 takes any free one."
    )


def public_url(settings: TeamSettings, listener: socket.socket) -> URL:
    """The address that users open. Raises `UserError` for a `--public-url` that can't work."""
    if not settings.public_url:
        host, port = listener.getsockname()[:2]
        return URL.build(scheme="http", host=host, port=port)
    with contextlib.suppress(ValueError):
        url = URL(settings.public_url)
        if is_private(url) and url.path_qs in ("", "/") and not (url.user or url.fragment):
            return url.origin()
    raise UserError(
        f"--public-url is {settings.public_url!r}, but must be https:// and a host with no path, "
        "such as https://helmspoke.example.com"
    )


def _bind(host: str | None, port: int) -> socket.socket:
    both = host is None and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in (host or "") else socket.AF_INET
    return socket.create_server((host or "", port), family=family, dualstack_ipv6=both)
