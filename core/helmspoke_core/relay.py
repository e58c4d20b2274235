"""A TCP relay: it passes each connection on to another address, and reads none of its bytes."""

import asyncio
import contextlib
import logging
import socket
import ssl

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 16_384
_CONNECT_SECONDS = 5
_CHUNK = 2**16

Address = tuple[str, int]


class Relay:
    """One listening port, whose connections go to `target`. With `tls`, that part is encrypted."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self._tls = tls
        self._target: Address | None = None
        self._server: asyncio.Server | None = None
        self._connections: set[asyncio.Task[None]] = set()
        self._problem = ""
        """Why the last connection to the target failed. Empty if it worked."""

    @property
    def port(self) -> int | None:
        """The port that it listens on, if it does."""
        return self._server.sockets[0].getsockname()[1] if self._server else None

    async def listen(self, host: str | None, port: int) -> None:
        """Open the port. With no host, on every address. Raises `OSError`."""
        self._server = await asyncio.start_server(self._accept, host, port, backlog=1024)

    def point_at(self, target: Address | None) -> None:
        """Choose the target. Connections to an earlier one end. With None, new ones end at once."""
        if target != self._target:
            self._target, self._problem = target, ""
            for connection in self._connections:
                connection.cancel()

    async def aclose(self) -> None:
        """Close the port and all connections. It may listen again afterwards."""
        if self._server:
            self._server.close()
        self._server = None
        self.point_at(None)
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._target is None or len(self._connections) >= MAX_CONNECTIONS:
            writer.close()
            return
        connection = asyncio.create_task(self._pass_on(reader, writer, self._target))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.transport.abort())

    async def _pass_on(
        self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter, target: Address
    ) -> None:
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await _refuse_loop(to_client, target)
                from_target, to_target = await asyncio.open_connection(*target, ssl=self._tls)
        except (OSError, ValueError) as error:  # ValueError: no host can have that name.
            problem = f"cannot reach {target[0]} on port {target[1]}: {str(error) or 'timed out'}"
            if problem != self._problem:
                log.warning("%s", problem)
            self._problem = problem
            return
        self._problem = ""
        copies = [
            asyncio.create_task(_copy(from_client, to_target)),
            asyncio.create_task(_copy(from_target, to_client)),
        ]
        try:
            await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for copy in copies:
                copy.cancel()
            to_target.transport.abort()


async def _refuse_loop(client: asyncio.StreamWriter, target: Address) -> None:
    """Raise `OSError` if `target` is where `client` has connected to: that would never end."""
    found = await asyncio.get_running_loop().getaddrinfo(*target, type=socket.SOCK_STREAM)
    if client.get_extra_info("sockname") in (address for *_, address in found):
        raise OSError("that is this process's own address")


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Copy until `reader` ends, and then let the last bytes leave."""
    with contextlib.suppress(OSError):
        while chunk := await reader.read(_CHUNK):
            writer.write(chunk)
            await writer.drain()
        writer.close()
        await asyncio.wait_for(writer.wait_closed(), _CONNECT_SECONDS)
