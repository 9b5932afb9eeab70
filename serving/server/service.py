"""The RPCs."""

import asyncio
import hashlib
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import grpc
from grpc import StatusCode

from langid.decision.call import Call
from langid.decision.result import Result
from langid.decision.settings import Settings
from langid.errors import InputError
from langid.model.scorer import Model
from langid.model.trust import trust_in
from langid.storage import PACKAGE, code_fingerprint
from langid.v1 import langid_pb2 as pb
from langid.v1.messages import ServedResult, to_message
from serving.server.admission import Admission, InterruptionError, Ticket
from serving.server.confirmations import confirm_language
from serving.server.limits import UPLOAD_BUFFER_BYTES, Limits, StatusError
from serving.server.metrics import SERVICE, Metrics
from serving.server.requests import Profiles, decoder_for, settings_for
from serving.server.rpc import Context, Rpc, observed
from serving.server.stream import Stream
from serving.server.upload import Uploads
from serving.server.workers import Workers

_LAST_WORD_SECONDS = 2
_CONFIG_WAIT_SECONDS = 0.02


class Service:
    def __init__(self, model: Model, profiles: Profiles, limits: Limits) -> None:
        self._model, self._profiles, self._limits = model, profiles, limits
        self._languages = model.spec.languages
        self._listing = pb.ListLanguagesResponse(
            languages=[trust._asdict() for trust in trust_in(model.spec)],
            model=model.identity,
            fingerprint=_fingerprint(profiles),
        )
        self.metrics = Metrics(model.identity, self._languages)
        self.workers = Workers(model.scorer, limits, self.metrics)
        self.admission = Admission(limits, self.workers, self.metrics)
        self._uploads = Uploads(model, self.workers, limits)
        self._upload_slots = asyncio.Semaphore(max(UPLOAD_BUFFER_BYTES // limits.message_bytes, 2))

    def handler(self) -> grpc.GenericRpcHandler:
        """gRPC reads a unary request before we could refuse it, so Identify is taken as a stream.

        On the wire the two are the same.
        """
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "StreamIdentify": grpc.stream_stream_rpc_method_handler(
                self._stream_identify,
                pb.StreamIdentifyRequest.FromString,
                pb.StreamIdentifyResponse.SerializeToString,
            ),
            "Identify": grpc.stream_unary_rpc_method_handler(
                self._identify, pb.IdentifyRequest.FromString, pb.IdentifyResponse.SerializeToString
            ),
            "ListLanguages": grpc.unary_unary_rpc_method_handler(
                self._list_languages, None, pb.ListLanguagesResponse.SerializeToString
            ),
            "ConfirmLanguage": grpc.unary_unary_rpc_method_handler(
                self._confirm_language, None, pb.ConfirmLanguageResponse.SerializeToString
            ),
        }
        return grpc.method_handlers_generic_handler(SERVICE.full_name, methods)

    async def _stream_identify(self, requests: object, context: Context) -> None:
        stream = None
        async with observed("StreamIdentify", context, self.metrics) as rpc:
            with ExitStack() as stack:
                ticket = await self._admit(stack, context)
                try:
                    async with ticket.allow_interruption():
                        stream = self._open_stream(await context.read(), context, rpc, ticket)
                        await stream.listen(context.read, self._limits.stream_seconds)
                except InterruptionError as error:
                    await _end_interrupted(stream, error)

    async def _identify(self, requests: object, context: Context) -> pb.IdentifyResponse:
        response = pb.IdentifyResponse()
        async with observed("Identify", context, self.metrics) as rpc:
            with self.admission.ticket(is_upload=True) as ticket:
                async with ticket.allow_interruption():
                    response.result.CopyFrom(await self._judge_upload(context, rpc, ticket))
        return response

    async def _list_languages(self, request: object, context: Context) -> pb.ListLanguagesResponse:
        async with observed("ListLanguages", context, self.metrics):
            return self._listing

    async def _confirm_language(self, data: bytes, context: Context) -> pb.ConfirmLanguageResponse:
        async with observed("ConfirmLanguage", context, self.metrics):
            return confirm_language(data, self._profiles, self._languages, self.metrics)
        # It failed, and `observed` has set the status.
        return pb.ConfirmLanguageResponse()

    async def _judge_upload(self, context: Context, rpc: Rpc, ticket: Ticket) -> pb.Result:
        # Until there is a slot, the upload stays with the client.
        with ticket.waiting_on_us():
            await self._upload_slots.acquire()
        try:
            request = await context.read()
            if not isinstance(request, pb.IdentifyRequest):
                raise InputError("no request came")
            rpc.call_id = request.call_id
            settings = self._settings(request, rpc)
            with ticket.waiting_on_us():
                result = await self._uploads.identify(request, settings)
        finally:
            self._upload_slots.release()
        rpc.count_sent(served := self._served(result, settings, rpc))
        return to_message(served, request.call_id, request.top)

    async def _admit(self, stack: ExitStack, context: Context) -> Ticket:
        try:
            return stack.enter_context(self.admission.ticket())
        except StatusError:
            # A grpc.aio client sees INTERNAL instead if the refusal crosses its first write.
            with suppress(TimeoutError):
                await asyncio.wait_for(context.read(), _CONFIG_WAIT_SECONDS)
            raise

    def _open_stream(self, first: object, context: Context, rpc: Rpc, ticket: Ticket) -> Stream:
        if not isinstance(first, pb.StreamIdentifyRequest):
            raise InputError("the stream ended before its config")
        if not first.HasField("config"):
            raise InputError("audio came before the config; the first message must be the config")
        config, rpc.call_id = first.config, first.config.call_id
        is_writing = False

        async def send(result: Result, due_at: float | None) -> None:
            nonlocal is_writing
            if is_writing:
                raise StatusError(StatusCode.DEADLINE_EXCEEDED, "the client stopped reading")
            is_writing, result = True, self._served(result, settings, rpc)
            # A client can get its result and cancel before the write returns, so it counts first.
            # But a cancellation also reads as a hang-up, and only the write tells those apart.
            if not (may_have_gone := result.end_reason == "hung_up"):
                rpc.count_sent(result)
            try:
                message = to_message(result, config.call_id, config.top)
                await context.write(pb.StreamIdentifyResponse(result=message))
            except Exception as error:  # gRPC does not export the class that it raises.
                raise StatusError(StatusCode.CANCELLED, "the client has gone") from error
            is_writing = False
            if may_have_gone:
                rpc.count_sent(result)
            if due_at:
                self.metrics.vote_latency.observe(time.monotonic() - due_at)

        decoder, settings = decoder_for(config), self._settings(config, rpc)
        call = Call(self._model, settings, decoder.channel_count, config.caller_channel or None)
        return Stream(call, decoder, ticket, self.workers, send)

    def _settings(self, request: pb.CallConfig | pb.IdentifyRequest, rpc: Rpc) -> Settings:
        profiles, stream_seconds = self._profiles, self._limits.stream_seconds
        settings = settings_for(request, profiles.by_name, self._languages, stream_seconds)
        rpc.profile = request.profile or profiles.default_name
        return settings

    def _served(self, result: Result, settings: Settings, rpc: Rpc) -> ServedResult:
        members = settings.profile.groups.get(result.group or "", ())
        return ServedResult(
            **vars(result), model=self._model.identity, profile=rpc.profile, group_languages=members
        )


def _fingerprint(profiles: Profiles) -> str:
    deciding = code_fingerprint(PACKAGE, Path(__file__).parent), sorted(profiles.by_name.items())
    return hashlib.sha256(repr(deciding).encode()).hexdigest()[:16]


async def _end_interrupted(stream: Stream | None, interruption: InterruptionError) -> None:
    if stream is None:
        raise StatusError(interruption.code, f"no config came: {interruption}")
    try:
        async with asyncio.timeout(_LAST_WORD_SECONDS):
            await stream.finish_early(interruption.end_reason, str(interruption))
    except TimeoutError as error:
        raise StatusError(interruption.code, "the client stopped reading") from error
