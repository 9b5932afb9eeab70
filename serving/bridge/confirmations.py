"""ConfirmLanguage over HTTP: the site sends back a post, signed as the bridge signs its own."""

import asyncio
from hashlib import sha256
from http import HTTPStatus
from typing import Any, NamedTuple

import msgspec
from aiohttp import web
from cachetools import FIFOCache
from google.protobuf.json_format import ParseDict, ParseError
from standardwebhooks import Webhook as Signer
from standardwebhooks import WebhookVerificationError

from langid.errors import InputError, LangidError
from langid.v1 import langid_pb2 as pb
from serving.bridge.connection import count_failure
from serving.bridge.http_server import HttpServer
from serving.bridge.metrics import CONFIRMATIONS
from serving.bridge.replicas import Replicas
from serving.logs import log

_MAX_BODY_BYTES = 2**16
_MAX_CONNECTIONS = 200
# Far more than come while a signature is good, which is five minutes either side of its time.
_REMEMBERED = 10_000


class _Body(msgspec.Struct):
    result: dict[str, Any]
    language: str


class _Reply(NamedTuple):
    status: HTTPStatus
    fields: dict[str, str]


class Confirmations:
    def __init__(self, replicas: Replicas, signer: Signer) -> None:
        self._replicas, self._signer = replicas, signer
        self._replies = FIFOCache[bytes, asyncio.Task[_Reply]](_REMEMBERED)
        self.server = HttpServer("confirm", self._handle, _MAX_CONNECTIONS)

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        status, fields = await self._reply(request)
        response = web.json_response(fields, status=status)
        # Or an idle connection would keep its place.
        response.force_close()
        return response

    async def _reply(self, request: web.BaseRequest) -> _Reply:
        if (request.method, request.path.strip("/")) != ("POST", "confirm"):
            return _Reply(HTTPStatus.NOT_FOUND, {"error": "use POST /confirm"})
        try:
            body = await request.clone(client_max_size=_MAX_BODY_BYTES).read()
            self._signer.verify(body, dict(request.headers), json_parse=False)
        except web.HTTPRequestEntityTooLarge:
            problem = f"the body has more than {_MAX_BODY_BYTES} bytes"
            return _failure(HTTPStatus.CONTENT_TOO_LARGE, "invalid", problem)
        except web.RequestPayloadError, ConnectionError:
            return _failure(HTTPStatus.BAD_REQUEST, "invalid", "the body could not be read")
        except (WebhookVerificationError, ValueError) as error:
            count_failure("unauthorised", "confirm", error)
            return _Reply(HTTPStatus.UNAUTHORIZED, {"error": f"the signature: {error}"})
        self.server.trust(request)
        return await self._forward_once(body)

    async def _forward_once(self, body: bytes) -> _Reply:
        """A retry or a replay gets the first one's reply, even while that is under way."""
        key = sha256(body).digest()
        if task := self._replies.get(key):
            CONFIRMATIONS.labels("repeated").inc()
        else:
            task = self._replies[key] = asyncio.create_task(self._forward(body))
        reply = await asyncio.shield(task)
        if reply.status != HTTPStatus.OK and self._replies.get(key) is task:
            del self._replies[key]
        return reply

    async def _forward(self, body: bytes) -> _Reply:
        try:
            response = await self._replicas.confirm(_request_in(body))
        except InputError as error:
            return _failure(HTTPStatus.BAD_REQUEST, "invalid", str(error))
        except LangidError as error:
            return _failure(HTTPStatus.SERVICE_UNAVAILABLE, "no_server", str(error))
        CONFIRMATIONS.labels("forwarded").inc()
        verdict = pb.Verdict.Name(response.verdict).removeprefix("VERDICT_").lower()
        return _Reply(HTTPStatus.OK, {"verdict": verdict, "language": response.language})


def _request_in(data: bytes) -> pb.ConfirmLanguageRequest:
    try:
        body = msgspec.json.decode(data, type=_Body)
        post = body.result
        # The post for a call that no server judged has no outcome. That call had no route either.
        fields = {"outcome": "undecided", "message": post["error"]} if "error" in post else {}
        fields |= post
        for name in fields.keys() & {"outcome", "end_reason"}:
            fields[name] = f"{name}_{fields[name]}".upper()
        result = ParseDict(fields, pb.Result(), ignore_unknown_fields=True)
    except (msgspec.DecodeError, ParseError, ValueError, OverflowError, RecursionError) as error:
        expected = '{"result": the post, "language": what was spoken}'
        raise InputError(f"the body must be {expected}: {str(error)[:200]}") from error
    return pb.ConfirmLanguageRequest(result=result, language=body.language)


def _failure(status: HTTPStatus, ending: str, problem: str) -> _Reply:
    CONFIRMATIONS.labels(ending).inc()
    log("confirmation_failed", status=status.name, error=problem)
    return _Reply(status, {"error": problem})
