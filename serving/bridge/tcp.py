"""The TCP listener for AudioSocket."""

import asyncio

from serving.bridge.audiosocket import KEEP_ALIVE, AudioSocketParser
from serving.bridge.connection import ConnectionManager

# Asterisk gives up on a socket that is quiet for 2 s.
_KEEP_ALIVE_SECONDS = 0.5
_READ_BYTES = 2**16


async def serve_audiosocket(
    manager: ConnectionManager, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async def keep_alive() -> None:
        while True:
            await asyncio.sleep(_KEEP_ALIVE_SECONDS)
            if not (writer.is_closing() or writer.transport.get_write_buffer_size()):
                writer.write(KEEP_ALIVE)

    beating = asyncio.create_task(keep_alive())
    try:
        if manager.admits("audiosocket"):
            async with manager.connection("audiosocket") as connection:
                parser = AudioSocketParser()
                while (data := await reader.read(_READ_BYTES)) and connection.take(
                    parser.feed(data)
                ):
                    # A read that has data waiting does not yield by itself.
                    await asyncio.sleep(0)
    finally:
        beating.cancel()
        writer.close()
