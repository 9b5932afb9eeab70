"""Plays a recording to a server as if it were a live call."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from pathlib import Path

import grpc

from langid.audio.files import open_recording
from langid.audio.line import LINE_RATE_HZ, to_linear16
from langid.decision.channels import judged_channels
from langid.errors import InputError
from langid.v1 import langid_pb2 as pb
from langid.v1.endpoint import Endpoint
from langid.v1.langid_pb2_grpc import LanguageIdentifierStub

PACKET_SECONDS = 0.02
PACKET_SAMPLES = round(PACKET_SECONDS * LINE_RATE_HZ)


def in_packets(audio: bytes, size: int) -> list[bytes]:
    return [audio[start : start + size] for start in range(0, len(audio), size)]


def _channels_to_send(count: int, channel: int | None) -> list[int]:
    """A stream has room for two, so of more only the caller's goes."""
    judged = judged_channels(count, channel)
    if len(judged) > 2:
        raise InputError(
            f"a live call has 2 channels, not {count}; name the caller's with --channel"
        )
    return list(judged if count > 2 else range(count))


async def play(
    stub: LanguageIdentifierStub,
    config: pb.CallConfig,
    packets: Iterable[bytes],
    bytes_per_second: float,
    sent_at: list[float] | None = None,
) -> AsyncIterator[pb.Result]:
    """`sent_at` receives the time at which each packet was sent."""
    call = stub.StreamIdentify()

    async def speak() -> None:
        due_at = time.monotonic()
        # A write fails once the server has ended the call. The reader has the reason.
        with suppress(asyncio.InvalidStateError, grpc.aio.AioRpcError):
            await call.write(pb.StreamIdentifyRequest(config=config))
            for packet in packets:
                due_at += len(packet) / bytes_per_second
                if (wait_seconds := due_at - time.monotonic()) > 0:
                    await asyncio.sleep(wait_seconds)
                if sent_at is not None:
                    sent_at.append(time.monotonic())
                await call.write(pb.StreamIdentifyRequest(audio=packet))
            await call.done_writing()

    speaker = asyncio.create_task(speak())
    speaker.add_done_callback(lambda task: task.cancelled() or (task.exception() and call.cancel()))
    try:
        async for response in call:
            yield response.result
            # grpc.aio reports INTERNAL in place of OK if a write crosses the end of the stream.
            if response.result.is_final:
                return
    except asyncio.CancelledError:
        if speaker.done():
            speaker.result()
        raise
    finally:
        speaker.cancel()
        call.cancel()


async def play_file(
    endpoint: Endpoint, config: pb.CallConfig, path: Path, channel: int | None, speed: float
) -> AsyncIterator[pb.Result]:
    config.encoding, config.sample_rate_hertz = pb.ENCODING_LINEAR16, LINE_RATE_HZ
    try:
        with open_recording(path) as chunks:
            first = next(chunks)
            sent = _channels_to_send(len(first), channel)
            config.channel_count = len(sent)
            config.caller_channel = sent.index(channel - 1) + 1 if channel else 0
            sample_bytes = 2 * len(sent)
            packets = (
                packet
                for chunk in itertools.chain([first], chunks)
                for packet in in_packets(to_linear16(chunk[sent].T), sample_bytes * PACKET_SAMPLES)
            )
            async with endpoint.channel() as connection:
                stub = LanguageIdentifierStub(connection)
                async for result in play(
                    stub, config, packets, sample_bytes * LINE_RATE_HZ * speed
                ):
                    yield result
    except grpc.aio.AioRpcError as error:
        raise endpoint.failure(error) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
