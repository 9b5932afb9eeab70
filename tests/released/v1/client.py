"""Streams 8 kHz mu-law from standard input, and sends the call again if a server fails.

python examples/client.py 127.0.0.1:50051 < call.ulaw
"""

import sys
import threading
import time
from collections.abc import Iterable, Iterator

import grpc

from langid.v1 import langid_pb2 as pb
from langid.v1.langid_pb2_grpc import LanguageIdentifierStub

ATTEMPTS = 6


def identify(channel: grpc.Channel, packets: Iterable[bytes], call_id: str = "") -> pb.Result:
    config = pb.CallConfig(call_id=call_id, encoding=pb.ENCODING_MULAW, sample_rate_hertz=8000)
    source, kept, lock = iter(packets), [], threading.Lock()

    def requests() -> Iterator[pb.StreamIdentifyRequest]:
        """What has been sent before, from the start, and then the live audio."""
        yield pb.StreamIdentifyRequest(config=config)
        sent = 0
        while True:
            # gRPC reads this in a thread, and a failed attempt's may still be waiting for audio.
            with lock:
                if sent == len(kept):
                    kept.append(next(source, None))
            if kept[sent] is None:
                return
            yield pb.StreamIdentifyRequest(audio=kept[sent])
            sent += 1

    for attempt in range(ATTEMPTS):
        try:
            for response in LanguageIdentifierStub(channel).StreamIdentify(requests()):
                if response.result.is_final:
                    return response.result
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
                raise
        time.sleep(0.1 * attempt)
    raise ConnectionError("no server answered: leave the language to the call-taker")


if __name__ == "__main__":
    with grpc.insecure_channel(sys.argv[1]) as channel:
        result = identify(channel, iter(lambda: sys.stdin.buffer.raw.read(160), b""))
    print(pb.Outcome.Name(result.outcome), result.language)
