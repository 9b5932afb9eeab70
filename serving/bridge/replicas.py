"""The servers that the bridge may send a call to, and which of them are fit for one."""

import asyncio
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice

import grpc

from langid.errors import InputError, LangidError
from langid.v1 import langid_pb2 as pb
from langid.v1.endpoint import Endpoint
from langid.v1.langid_pb2_grpc import LanguageIdentifierStub
from serving.logs import log

# gRPC then watches the health of each of a name's addresses, and leaves out those not serving.
_WATCH_HEALTH = ("grpc.service_config", json.dumps({"healthCheckConfig": {"serviceName": ""}}))
_START_SECONDS = 2
_TLS_POLL_SECONDS = 2
_CONFIRM_SECONDS, _CONFIRM_TRIES, _CONFIRM_PAUSE_SECONDS = 2, 4, 0.2


class _Channels:
    def __init__(self, endpoint: Endpoint) -> None:
        self.tls_files = endpoint.tls_files()
        self.watched, self.plain = endpoint.channel(_WATCH_HEALTH), endpoint.channel()


class Replica:
    """One entry of --server. It may be a proxy, or a name with many addresses."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint, self._channels = endpoint, _Channels(endpoint)

    @property
    def is_healthy(self) -> bool:
        state = self._channels.watched.get_state(try_to_connect=True)
        return state == grpc.ChannelConnectivity.READY

    def stub(self) -> LanguageIdentifierStub:
        """An unhealthy one can still be tried: a proxy reports on only one of its replicas."""
        channels = self._channels
        return LanguageIdentifierStub(channels.watched if self.is_healthy else channels.plain)

    async def confirm(self, request: pb.ConfirmLanguageRequest) -> pb.ConfirmLanguageResponse:
        stub = LanguageIdentifierStub(self._channels.plain)
        response: pb.ConfirmLanguageResponse = await stub.ConfirmLanguage(
            request, timeout=_CONFIRM_SECONDS
        )
        return response

    def follow_tls_files(self) -> None:
        """Calls under way keep the old channels, which close once nothing refers to them."""
        with suppress(OSError):
            if self.endpoint.tls_files() != self._channels.tls_files:
                self._channels = _Channels(self.endpoint)
                log("tls_reloaded", server=self.endpoint.address)

    async def check(self, config: pb.CallConfig) -> None:
        """Sends a call with no audio, so that a wrong setting stops the start and not each call."""
        first = pb.StreamIdentifyRequest(config=config)
        try:
            async for _ in LanguageIdentifierStub(self._channels.watched).StreamIdentify(
                iter([first]), timeout=_START_SECONDS
            ):
                pass
        except grpc.aio.AioRpcError as error:
            if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
                raise InputError(f"{self.endpoint.address}: {error.details()}") from error
            log("unchecked", server=self.endpoint.address, error=error.code().name)

    async def close(self) -> None:
        await asyncio.gather(self._channels.watched.close(), self._channels.plain.close())


class Replicas:
    def __init__(self, endpoints: Sequence[Endpoint], answer_timeout_seconds: float) -> None:
        self.answer_timeout_seconds = answer_timeout_seconds
        self.all = [Replica(endpoint) for endpoint in endpoints]
        self._in_turn = self.all.copy()

    def pick(self, failed: Counter[Replica]) -> Replica:
        """Healthy ones first, then those that have failed this call least, then in turn."""
        chosen = min(self._in_turn, key=lambda own: (not own.is_healthy, failed[own]))
        self._in_turn.remove(chosen)
        self._in_turn.append(chosen)
        return chosen

    async def confirm(self, request: pb.ConfirmLanguageRequest) -> pb.ConfirmLanguageResponse:
        """It takes no turn of the calls', or one replica could get the calls and one the rest."""
        replicas = sorted(self.all, key=lambda own: not own.is_healthy)
        for replica in islice(cycle(replicas), _CONFIRM_TRIES):
            try:
                return await replica.confirm(request)
            except grpc.aio.AioRpcError as error:
                if (code := error.code()) == grpc.StatusCode.INVALID_ARGUMENT:
                    raise InputError(error.details()) from error
            await asyncio.sleep(_CONFIRM_PAUSE_SECONDS)
        raise LangidError(f"no server answered: {code.name}")

    async def follow_tls_files(self) -> None:
        while True:
            await asyncio.sleep(_TLS_POLL_SECONDS)
            for replica in self.all:
                replica.follow_tls_files()
