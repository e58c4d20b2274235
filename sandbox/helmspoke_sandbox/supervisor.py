"""Starts services in parallel, waits until they answer, and explains why one does not."""

import ssl
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from helmspoke_core.faults import UserError
from helmspoke_sandbox.processes import ProcessTable, Service

_TIMEOUT_SECONDS = 120.0


class _Abandoned(Exception):
    """Another job failed, or the user pressed Ctrl-C."""


class Supervisor:
    """Starts the services of a process table, and waits for them to be ready."""

    def __init__(self, table: ProcessTable) -> None:
        self._table = table
        self._abandon = threading.Event()
        # Probes send no credentials and go only to the sandbox's loopback ports, so any certificate
        # is accepted.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.check_hostname = False
        self._tls.verify_mode = ssl.CERT_NONE

    def together(self, *jobs: Callable[[], object]) -> None:
        """Run jobs in threads. A failure or an interrupt is raised only after all have ended.

        Python interrupts only the main thread. So no job can be stopped after it has started a
        process but before it has recorded it.
        """
        pool = ThreadPoolExecutor(max_workers=max(len(jobs), 1))
        try:
            for finished in as_completed([pool.submit(job) for job in jobs]):
                finished.result()
        finally:
            self._abandon.set()
            pool.shutdown()
            self._abandon.clear()

    def add(self, service: Service) -> None:
        if service.name in self._table.names():
            raise UserError(f"the sandbox already has a service {service.name}: use another name")
        self._table.put(service)
        self.start(service.name, (), {})

    def start(self, name: str, args: Sequence[str], env: Mapping[str, str]) -> None:
        self._table.spawn(name, args, env)
        service = self._table.get(name)
        self.until(lambda: self._answers(service), f"{name} to answer", name)

    def until(self, done: Callable[[], object], what: str, *needed: str) -> None:
        """Poll until `done()` is true. Fail at once if one of the `needed` services exits."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not done():
            for name in needed:
                if self._table.pid(name) is None:
                    raise UserError(f"{name} has exited. {self.tail(name)}")
            if time.monotonic() > deadline:
                tails = "\n".join(self.tail(name) for name in needed)
                raise UserError(
                    f"gave up waiting for {what} after {_TIMEOUT_SECONDS:.0f} s. {tails}"
                )
            if self._abandon.wait(0.1):
                raise _Abandoned

    def tail(self, name: str, lines: int = 15) -> str:
        log = self._table.log(name)
        last = log.read_text(errors="replace").splitlines()[-lines:]
        return "\n".join([f"The end of {log}:", *last])

    def _answers(self, service: Service) -> bool:
        if service.url is None:
            return True
        url = urlsplit(service.url)
        connection = (
            HTTPSConnection(url.netloc, timeout=5, context=self._tls)
            if url.scheme == "https"
            else HTTPConnection(url.netloc, timeout=5)
        )
        try:
            connection.request("GET", service.health)
            return connection.getresponse().status == HTTPStatus.OK
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()
