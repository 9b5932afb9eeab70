"""RTP as a sender makes it, and a simulated network."""

import ctypes
import struct
from ctypes.util import find_library
from itertools import count
from typing import NamedTuple

import av
import numpy as np
import soxr
from aiortp import RtpPacket

from langid.audio.codecs import encode
from langid.audio.line import to_linear16
from serving.bridge.siprec.playout import TICK_SECONDS, Playout
from serving.clients.playback import PACKET_SECONDS, in_packets
from testbed.speech import NotInstalledError

CODECS = {0: "PCMU", 8: "PCMA", 9: "G722", 18: "G729"}


class Timed(NamedTuple):
    seconds: float
    stream: int
    data: bytes


def payloads_of(voice, payload_type=0):
    if payload_type == 18:
        return _g729(voice)
    if payload_type != 9:
        return in_packets(encode(voice, "alaw" if payload_type else "mulaw"), 160)
    encoder = av.CodecContext.create("g722", "w")
    encoder.sample_rate, encoder.layout, encoder.format = 16_000, "mono", "s16"
    wide = np.frombuffer(to_linear16(soxr.resample(voice, 8_000, 16_000)), "<i2")
    frame = av.AudioFrame.from_ndarray(wide[None], "s16", "mono")
    frame.sample_rate = 16_000
    return in_packets(b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None))), 160)


def _g729(voice):
    """FFmpeg has no encoder for it."""
    if not (name := find_library("bcg729")):
        raise NotInstalledError("Debian's libbcg729-0")
    library, coded = ctypes.CDLL(name), b""
    library.initBcg729EncoderChannel.restype = ctypes.c_void_p
    encoder = ctypes.c_void_p(library.initBcg729EncoderChannel(0))
    frame, size = ctypes.create_string_buffer(10), ctypes.create_string_buffer(1)
    for samples in in_packets(to_linear16(voice[: len(voice) // 80 * 80]), 160):
        library.bcg729Encoder(encoder, samples, frame, size)
        coded += frame.raw
    library.closeBcg729EncoderChannel(encoder)
    return in_packets(coded, 20)


def rtp(payload, sequence, timestamp, ssrc=1, payload_type=0):
    head = struct.pack("!BBHLL", 0x80, payload_type, sequence % 2**16, timestamp % 2**32, ssrc)
    return head + payload


def packets_of(voice, stream=0, payload_type=0, start_seconds=0.0, ssrc=1, first=(0, 0)):
    """`first` is the first sequence number and timestamp."""
    return [
        Timed(
            start_seconds + number * PACKET_SECONDS,
            stream,
            rtp(payload, first[0] + number, first[1] + 160 * number, ssrc, payload_type),
        )
        for number, payload in enumerate(payloads_of(voice, payload_type))
    ]


def both(sides):
    return sorted(own for stream, side in enumerate(sides) for own in packets_of(side, stream))


def impaired(packets, random, loss=0.05, jitter_seconds=0.06):
    """Each packet is lost or not by itself, and is early or late by up to the jitter."""
    return sorted(
        own._replace(seconds=own.seconds + random.uniform(0, 2 * jitter_seconds))
        for own in packets
        if random.random() >= loss
    )


def played_out(packets):
    """What the bridge would send to a server, with no sockets and no waiting."""
    playout, parts, ticks = Playout(), [], count(TICK_SECONDS, TICK_SECONDS)
    tick = next(ticks)
    for seconds, stream, data in sorted(packets):
        while tick < seconds:
            parts.append(playout.take(tick))
            tick = next(ticks)
        packet = RtpPacket.parse(data)
        playout.add((stream, packet.ssrc), stream, packet, CODECS[packet.payload_type], seconds)
    return np.concatenate([*parts, playout.take(tick, is_last=True)]).T
