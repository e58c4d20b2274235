"""A real nginx on loopback, as a TCP load balancer, a forward proxy or a TLS server."""

import contextlib
import os
import socket
import subprocess

from helmspoke_core.settings import host_and_port
from helmspoke_sandbox.services import free_address
from tests.harness import eventually

PROXY_USER, PROXY_PASSWORD = "robot", "p@ss w/rd"
PROXY_LOGIN = "robot:p%40ss%20w%2Frd"
"""The two as a URL spells them."""


def free_ipv6_address():
    return f"[::1]:{port_of(free_address())}"


def port_of(address):
    return host_and_port(address, "the address")[1]


class Nginx(contextlib.ExitStack):
    """Starts nginx processes, and ends them when it is closed."""

    def __init__(self, programs, folder):
        super().__init__()
        self._prefix = programs.parent
        self._folder = folder

    def balancer(self, listeners):
        """Pass TLS through. `listeners` has the endpoints for each address."""
        servers = "".join(
            f"upstream u{n} {{ {''.join(f'server {e} max_fails=0;' for e in endpoints)} }}"
            f"server {{ listen {address}; proxy_pass u{n}; }}"
            for n, (address, endpoints) in enumerate(listeners.items())
        )
        # With no second try, an endpoint that doesn't serve is felt by the client.
        config = f"stream {{ proxy_next_upstream off; {servers} }}"
        self._start(config, next(iter(listeners)))

    def forward_proxy(self, address, *, tls=None):
        """A proxy that asks for a login, and for which every host is 127.0.0.1."""
        (self._folder / "logins").write_text(f"{PROXY_USER}:{{PLAIN}}{PROXY_PASSWORD}\n")
        body = (
            f"auth_basic proxy; auth_basic_user_file {self._folder / 'logins'};"
            "tunnel_pass 127.0.0.1:$request_port;"
        )
        self.http(address, body, tls=tls)

    def http(self, address, body, *, tls=None):
        """One HTTP server. `tls` is a file with its certificate and key."""
        kinds = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")
        folders = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        listen = f"ssl; ssl_certificate {tls}; ssl_certificate_key {tls}" if tls else ""
        server = f"server {{ listen {address} {listen}; {body} }}"
        self._start(f"http {{ {folders} access_log off; {server} }}", address)

    def _start(self, config, address):
        home = self._folder / f"nginx-{port_of(address)}"
        home.mkdir()
        user = "user root root;" * (os.geteuid() == 0)  # Its default may not exist.
        (home / "nginx.conf").write_text(
            f"load_module {self._prefix / 'lib/nginx/modules/ngx_stream_module.so'}; {user}"
            f"daemon off; master_process off; pid pid; error_log error.log; events {{}} {config}"
        )
        argv = [self._prefix / "sbin/nginx", "-p", home, "-c", "nginx.conf", "-e", "error.log"]
        child = self.enter_context(subprocess.Popen(argv, stdin=subprocess.DEVNULL))
        self.callback(child.kill)
        # It writes the pid after it has opened its ports.
        eventually(lambda: (home / "pid").exists() or child.poll() is not None)
        assert child.poll() is None, (home / "error.log").read_text()


def accepts(address):
    """Whether a TCP connection can be opened, which is what a load balancer checks."""
    with contextlib.suppress(OSError), socket.create_connection(host_and_port(address, ""), 10):
        return True
    return False
