"""A source's certificates, as TLS settings for the HTTP client and as a file for programs."""

import functools
import ssl
import tempfile
import threading
from pathlib import Path

from helmspoke_agent.sources.errors import unavailable
from helmspoke_agent.sources.network.credentials import Tls
from helmspoke_agent.sources.threads import start_thread

_loading = threading.Lock()


async def tls_context(tls: Tls) -> ssl.SSLContext:
    def load() -> ssl.SSLContext:
        with _loading:  # Otherwise many first requests at once would each load the system's CAs.
            return _load_context(tls, ssl.get_default_verify_paths())

    return await start_thread(load)


@functools.lru_cache(maxsize=32)
def _load_context(tls: Tls, system: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in Go, any certificate that is trusted may end a chain, although it is not a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if system.cafile or system.capath:
        context.load_verify_locations(system.cafile, system.capath)
    try:
        if tls.ca:
            context.load_verify_locations(cadata=tls.ca.decode("ascii", errors="ignore"))
    except (ssl.SSLError, ValueError):
        raise unavailable("the Secret's key ca.crt holds no PEM certificate") from None
    if tls.certificate:
        with tempfile.NamedTemporaryFile() as pair:
            pair.write(tls.certificate + b"\n" + tls.key)
            pair.flush()
            try:
                context.load_cert_chain(pair.name, password=b"")
            except ssl.SSLError:
                raise unavailable(
                    "the Secret's tls.crt and tls.key are not a PEM certificate and its plain key"
                ) from None
    return context


def write_ca_bundle(tls: Tls, file: Path) -> Path:
    """Write the source's CA and the system's CAs to one file, for a program that takes only one."""
    system = ssl.get_default_verify_paths().cafile
    file.write_bytes(tls.ca + b"\n" + (Path(system).read_bytes() if system else b""))
    return file
