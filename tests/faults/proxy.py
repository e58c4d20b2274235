"""A loopback proxy that fails on demand, as networks do: it resets connections or goes silent."""

import asyncio
import contextlib
import threading
from dataclasses import dataclass, field

from helmspoke_sandbox.services import free_address


@dataclass(eq=False)
class _Connection:
    ends: list = field(default_factory=list)
    request: bytes = b""
    """What the client sent last."""
    frozen: bool = False

    def freeze(self):
        """Drop all data from now on. Neither end learns that the other has closed."""
        self.frozen = True

    def cut(self):
        for end in self.ends:
            end.transport.abort()


class Proxy:
    """Forwards to `upstream`. With `tls` it speaks TLS there, and so can read the requests.

    Each fault takes `matching`, which limits it to connections whose last request has that text.
    """

    def __init__(self, upstream=None, tls=None):
        self.address = free_address()
        self.upstream, self.tls = upstream, tls
        self.struck = 0
        """How many connections a fault has hit."""
        self._connections = set()
        self._faults = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._serve, *self.address.split(":")))

    def cut(self, matching=""):
        """Within the block, connections are reset."""
        return self._during(_Connection.cut, matching)

    def silent(self, matching=""):
        """Within the block, connections freeze. After it, only new ones work."""
        return self._during(_Connection.freeze, matching)

    def freeze(self, matching=""):
        """Freeze the connections that are open now, as a NAT does that has lost its table."""
        with self.silent(matching):
            pass

    def sever(self, matching=""):
        """Reset the connections that are open now."""
        with self.cut(matching):
            pass

    def close(self):
        self._run(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @contextlib.contextmanager
    def _during(self, effect, matching):
        fault = (effect, matching.encode())

        async def begin():
            self._faults = [*self._faults, fault]
            for connection in self._connections:
                self._strike(connection)

        self._run(begin())
        try:
            yield
        finally:
            self._faults = [other for other in self._faults if other is not fault]

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _strike(self, connection):
        effects = [effect for effect, matching in self._faults if matching in connection.request]
        for effect in effects:
            effect(connection)
        self.struck += bool(effects)
        return bool(effects)

    async def _serve(self, from_client, to_client):
        connection = _Connection([to_client])
        self._connections.add(connection)
        try:
            if self._strike(connection):
                await self._pump(connection, from_client, to_client, None)
                return
            host, port = self.upstream.split(":")
            from_server, to_server = await asyncio.open_connection(host, port, ssl=self.tls)
            connection.ends.append(to_server)
            await asyncio.gather(
                self._pump(connection, from_client, to_client, to_server),
                self._pump(connection, from_server, to_server, to_client),
            )
        except (OSError, asyncio.CancelledError):
            pass
        finally:
            connection.cut()
            self._connections.remove(connection)

    async def _pump(self, connection, reader, source, sink):
        with contextlib.suppress(OSError):
            while data := await reader.read(2**16):
                if source is connection.ends[0] and not connection.frozen:
                    connection.request = data
                    if self._strike(connection):
                        continue
                if sink and not connection.frozen:
                    sink.write(data)
                    await sink.drain()
        source.transport.abort()
        if sink and not connection.frozen:
            sink.close()

    async def _shut_down(self):
        self._server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.sleep(0)  # Transports close on the next turn of the loop.
