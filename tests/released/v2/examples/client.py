"""Streams 8 kHz mu-law from standard input, and replays the call for as long as servers fail it.

python examples/client.py 127.0.0.1:50051 < call.ulaw
"""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from itertools import chain, count, takewhile

import grpc

from langid.v1 import langid_pb2 as pb
from langid.v1.langid_pb2_grpc import LanguageIdentifierStub

REPLAY = (pb.END_REASON_STOPPING, pb.END_REASON_IDLE)
LONGEST_PAUSE_SECONDS = 2
TRIES_AFTER_HANG_UP = 8


def identify(channel: grpc.Channel, packets: Iterable[bytes], call_id: str = "") -> pb.Result:
    config = pb.CallConfig(call_id=call_id, encoding=pb.ENCODING_MULAW, sample_rate_hertz=8000)
    config.max_wait_seconds = 3600  # A caller may be on hold.
    kept: list[bytes | None] = []
    changed, is_done = threading.Condition(), threading.Event()

    def keep() -> None:
        """Audio is kept whether or not a server is listening. None marks the hang-up."""
        for packet in chain(takewhile(lambda _: not is_done.is_set(), packets), [None]):
            with changed:
                kept.append(packet)
                changed.notify_all()

    def requests() -> Iterator[pb.StreamIdentifyRequest]:
        """What has been sent before, from the start, and then the live audio."""
        yield pb.StreamIdentifyRequest(config=config)
        for sent in count():
            with changed:
                while sent == len(kept):
                    changed.wait()
            if kept[sent] is None:
                return
            yield pb.StreamIdentifyRequest(audio=kept[sent])

    threading.Thread(target=keep, daemon=True).start()
    pause_seconds, tries_left = 0.05, TRIES_AFTER_HANG_UP
    try:
        while tries_left:
            try:
                for response in LanguageIdentifierStub(channel).StreamIdentify(requests()):
                    if response.result.is_final and response.result.end_reason not in REPLAY:
                        return response.result
            except grpc.RpcError as error:
                if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
                    raise
            if kept[-1:] == [None]:
                tries_left -= 1
            time.sleep(pause_seconds)
            pause_seconds = min(2 * pause_seconds, LONGEST_PAUSE_SECONDS)
    finally:
        is_done.set()
    raise ConnectionError("no server answered: leave the language to the call-taker")


if __name__ == "__main__":
    with grpc.insecure_channel(sys.argv[1]) as channel:
        result = identify(channel, iter(lambda: sys.stdin.buffer.raw.read(160), b""))
    print(pb.Outcome.Name(result.outcome), result.language)
