"""A TCP relay on loopback, which can add delay, turn to another server or refuse connections."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, target, *, round_trip=0, port=0):
        self._target, self._delay, self._port = urlsplit(target), round_trip / 2, port
        self._connections = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", self._port)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *exc_info):
        await self.refuse()

    async def turn_to(self, target):
        self._target = urlsplit(target)
        await self._hang_up()

    async def refuse(self):
        self._server.close()
        await self._hang_up()

    async def _hang_up(self):
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader, writer):
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader, writer):
        replies, requests = await asyncio.open_connection(self._target.hostname, self._target.port)
        try:
            await asyncio.gather(self._carry(reader, requests), self._carry(replies, writer))
        finally:
            requests.close()

    async def _carry(self, reader, writer):
        """Reading goes on while bytes are under way, so the delay does not limit bandwidth."""
        later = asyncio.get_running_loop().call_later

        def deliver(data):
            if not writer.is_closing():
                writer.write(data)

        with suppress(ConnectionError):
            while data := await reader.read(2**20):
                later(self._delay, deliver, data)
        later(self._delay, writer.close)
