"""Small uploads that ask for a great deal of memory."""

import io
import struct
import zlib

import av
import numpy as np
import psutil

from langid.v1 import langid_pb2 as pb
from testbed.processes import eventually, failure
from tests.support.loggers import muxed, saved
from tests.support.servers import MIB, ScriptedServer, get_peak_bytes
from tests.support.synthetic import read_speech


def deflated_zeros(mebibytes):
    """Each flushed block is the same, so only two need compressing. It has no end."""
    deflate = zlib.compressobj()
    first, later = (deflate.compress(bytes(2**20)) + deflate.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    return first + later * (mebibytes - 1)


def huge_picture():
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", 10_000, 10_000, 8, 6, 0, 0, 0),
        b"IDAT": deflated_zeros(382),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        len(data).to_bytes(4) + name + data + zlib.crc32(name + data).to_bytes(4)
        for name, data in chunks.items()
    )


def with_picture(muxer, recording, picture):
    file = io.BytesIO()
    with av.open(io.BytesIO(recording)) as plain, av.open(file, "w", muxer) as container:
        audio = container.add_stream_from_template(plain.streams.audio[0])
        video = container.add_mux_stream("png", rate=1, width=10_000, height=10_000)
        if muxer != "mov":
            video.disposition = av.stream.Disposition.attached_pic
        packets = [(av.Packet(picture), video), *((own, audio) for own in plain.demux())]
        packets[0][0].pts = packets[0][0].dts = 0
        for packet, stream in packets[:-1]:
            packet.stream = stream
            container.mux(packet)
    return file.getvalue()


def one_packet(codec, layout, content, **options):
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as container:
        stream = container.add_stream(codec, 8000, layout=layout, options=options)
        container.start_encoding()
        packet = av.Packet(content(stream))
        packet.stream, packet.pts = stream, 0
        container.mux(packet)
    return file.getvalue()


def silent_frames(stream):
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 65_535 * 8), "<i2"), "s16", "7.1")
    frame.sample_rate = 8000
    return bytes(stream.encode(frame)[0]) * 500


def box(name, content):
    return (len(content) + 8).to_bytes(4) + name + content


def with_many_packets(mp4):
    """Eight tracks, each of which declares a million and a half."""
    data, count = bytearray(mp4.replace(b"edts", b"free")), (1_500_000).to_bytes(4)
    for name, at, value in (
        ("stsz", 8, b"\0\0\0\1" + count),
        ("stts", 12, count),
        ("stsc", 16, count),
    ):
        at += data.rindex(name.encode())
        data[at : at + len(value)] = value
    index, track = data.rindex(b"moov") - 4, data.rindex(b"trak") - 4
    tracks = data[track : track + int.from_bytes(data[track : track + 4])] * 8
    return bytes(data[:index]) + box(b"moov", data[index + 8 : track] + tracks)


def test_no_upload_takes_much_memory():
    speech, picture = read_speech("ru", 2), huge_picture()
    mp3, mp4 = muxed("mp3", "mp3", speech), muxed("mp4", "aac", speech)
    art = with_picture("mp3", mp3, picture)
    tag = art[: art.rindex(b"Info")]
    index = box(b"cmvd", (500 * 2**20).to_bytes(4) + deflated_zeros(500))
    index = box(b"moov", box(b"cmov", box(b"dcom", b"zlib") + index))
    files = {
        "art.mp3": (art, ""),
        "art.wav": (saved(speech) + b"id3 " + struct.pack("<I", len(tag)) + tag, ""),
        "art.flac": (with_picture("flac", muxed("flac", "flac", speech), picture), ""),
        "art.m4a": (with_picture("mp4", mp4, picture), ""),
        "video.mov": (with_picture("mov", mp4, picture), ""),
        "index.m4a": (mp4[: mp4.index(b"moov") - 4] + index, "corrupt"),
        "packets.m4a": (with_many_packets(mp4), "corrupt"),
        "packet.mka": (one_packet("pcm_u8", "mono", lambda _: bytes(4_000_000)), ""),
        "frames.mka": (one_packet("flac", "7.1", silent_frames, frame_size="65535"), "corrupt"),
    }
    with ScriptedServer("--workers", 1) as server:
        for name, (data, cause) in files.items():
            request = pb.IdentifyRequest(audio=data, file_name=name)
            code, details = failure(lambda request=request: [server.stub.Identify(request)])
            assert code == ("INVALID_ARGUMENT" if cause else "OK") and cause in details, name
            for process in psutil.Process(server.process.pid).children():
                assert process.status() == "zombie" or get_peak_bytes(process.pid) < 350 * MIB, name
        assert get_peak_bytes(server.process.pid) < 250 * MIB
        assert server.stub.Identify(pb.IdentifyRequest(audio=mp3)).result.language == "ru"


def test_a_decoder_process_that_ended_is_replaced():
    request = pb.IdentifyRequest(audio=saved(read_speech("ru", 4)))
    with ScriptedServer("--workers", 1) as server:
        assert server.stub.Identify(request).result.language == "ru"
        [decoder] = psutil.Process(server.process.pid).children()
        decoder.kill()
        eventually(lambda: decoder.status() == "zombie")
        assert server.stub.Identify(request).result.language == "ru"
        [decoder] = psutil.Process(server.process.pid).children()
    # It ends with the server.
    eventually(lambda: not decoder.is_running() or decoder.status() == "zombie")
