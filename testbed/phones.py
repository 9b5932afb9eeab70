"""Simulated phone systems, following each vendor's documented wire format, and a webhook."""

import asyncio
import base64
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

import aiohttp
from standardwebhooks import Webhook
from twilio.request_validator import RequestValidator

from langid.audio.line import to_linear16
from serving.clients.playback import PACKET_SECONDS, in_packets
from testbed.processes import ANY_PORT, BIN, Service, eventually

SECRETS = {
    "LANGID_WEBHOOK_SECRET": "whsec_" + base64.b64encode(bytes(range(32))).decode(),
    "LANGID_TWILIO_AUTH_TOKEN": "twilio-test-token",
    "LANGID_FREESWITCH_TOKEN": "freeswitch-test-token",
}
TOKEN = {"Authorization": f"Bearer {SECRETS['LANGID_FREESWITCH_TOKEN']}"}


class Receiver(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.posts = f"http://127.0.0.1:{self.server_port}/", []
        self.statuses, self.answering = [], threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def about(self, call_id, count=1):
        def found():
            return [post for post in self.posts if post["call_id"] == call_id]

        eventually(lambda: len(found()) >= count)
        return found()

    def final(self, call_id, seconds=30):
        def found():
            posts = (post for post in self.posts if post["call_id"] == call_id)
            return [post for post in posts if post.get("is_final") or "error" in post]

        [post] = eventually(found, seconds)
        return post


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        post = Webhook(SECRETS["LANGID_WEBHOOK_SECRET"]).verify(body, dict(self.headers))
        self.server.posts.append(post | {"id": self.headers["webhook-id"], "at": time.monotonic()})
        self.server.answering.wait(20)
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Bridge(Service):
    def __init__(self, servers, webhook, *flags, launcher=(BIN / "langid-server",)):
        super().__init__(
            *launcher, "bridge", "--server", servers, "--webhook", webhook,
            "--audiosocket", ANY_PORT, "--websocket", ANY_PORT, "--metrics", ANY_PORT, *flags,
            env=SECRETS,
        )  # fmt: skip

    def dial(self):
        host, port = self.started["audiosocket"].split(":")
        line, call_id = socket.create_connection((host, int(port)), 10), uuid4()
        line.sendall(frame(0x01, call_id.bytes))
        return line, str(call_id)


def frame(kind, payload=b""):
    return bytes([kind]) + len(payload).to_bytes(2) + payload


def audio_frames(linear16, kind=0x10, size=320):
    return b"".join(frame(kind, packet) for packet in in_packets(linear16, size))


async def play_calls(bridge, voices, apart_seconds, speed=1, sent_at=None):
    """Each voice as an AudioSocket call in 20 ms frames. `sent_at` receives each call's start."""

    async def call(number, voice):
        await asyncio.sleep(number * apart_seconds)
        _, line = await asyncio.open_connection(*bridge.started["audiosocket"].split(":"))
        line.write(frame(0x01, (call_id := uuid4()).bytes))
        began = time.monotonic()
        if sent_at is not None:
            sent_at[str(call_id)] = began
        for count, packet in enumerate(in_packets(to_linear16(voice), 320), 1):
            await asyncio.sleep(began + count * PACKET_SECONDS / speed - time.monotonic())
            line.write(frame(0x10, packet))
        line.write(frame(0))
        line.close()
        await line.wait_closed()
        return str(call_id)

    return await asyncio.gather(*(call(*own) for own in enumerate(voices)))


def over_websocket(bridge, path, headers, messages, replies=0, tls=None):
    async def talk():
        url = f"{'wss' if tls else 'ws'}://{bridge.started['websocket']}{path}"
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(url, headers=headers, ssl=tls or True) as line,
        ):
            for message in messages:
                await (line.send_str if isinstance(message, str) else line.send_bytes)(message)
            return [await line.receive_json(timeout=30) for _ in range(replies)]

    return asyncio.run(talk())


def signed(bridge, token=SECRETS["LANGID_TWILIO_AUTH_TOKEN"]):
    url = f"wss://{bridge.started['websocket']}/twilio"
    return {"X-Twilio-Signature": RequestValidator(token).compute_signature(url, {})}


def twilio_messages(call_id, inbound, outbound=b"", size=160, **parameters):
    form = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
    start = {"callSid": call_id, "tracks": ["inbound", "outbound"], "mediaFormat": form}
    start["customParameters"] = parameters
    messages = [
        {"event": "connected", "protocol": "Call", "version": "1.0.0"},
        {"event": "start", "sequenceNumber": "1", "start": start, "streamSid": "MZ0"},
        {"event": "dtmf", "dtmf": {"track": "inbound_track", "digit": "*"}},
    ]
    for track, audio in (("outbound", outbound), ("inbound", inbound)):
        for packet in in_packets(audio, size):
            media = {"track": track, "payload": base64.b64encode(packet).decode()}
            messages.append({"event": "media", "media": media})
    return [json.dumps(message) for message in (*messages, {"event": "stop"})]
