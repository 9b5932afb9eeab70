"""Opens a file, a pipe or an upload with FFmpeg, and compares its size with its header."""

import io
import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import av

from langid.audio.line import LINE_RATE_HZ
from langid.audio.signatures import detect_format
from langid.errors import InputError

STDIN = Path("/dev/stdin")
# The last three are from a seek to the offset that a corrupt header gives.
READ_ERRORS = av.FFmpegError, OSError, OverflowError, ValueError
MAX_PIPED_MP4_BYTES = 64 * 2**20
# FFmpeg's demuxer and its sample rate, by extension. Most of these are Asterisk's.
HEADERLESS: dict[str, tuple[str, int | None]] = {
    **dict.fromkeys([".ulaw", ".ul", ".mulaw", ".pcmu"], ("mulaw", 8_000)),
    **dict.fromkeys([".alaw", ".al", ".pcma"], ("alaw", 8_000)),
    **{f".sln{khz}": ("s16le", khz * 1_000) for khz in (12, 16, 24, 32, 48)},
    ".sln": ("s16le", 8_000),
    ".gsm": ("gsm", 8_000),
    ".g722": ("g722", None),
    # FFmpeg has a decoder for Dialogic ADPCM but no demuxer. Each byte holds two samples.
    ".vox": ("u8", 4_000),
}
# Padding, or an ID3v1 tag.
_SIZE_TOLERANCE_BYTES = 128
# A writer that cannot seek leaves the RIFF size near the maximum of a signed or unsigned integer.
_PLACEHOLDER_SIZES = range(0x7F00_0000, 2**32 + 8)
# Their headers give the duration and the true mean bit rate.
_SIZED_FORMATS = {"aiff", "au", "mov", "mp3", "nistsphere"}
# Their headers give the duration, which is compared with the last timestamp.
_TIMED_FORMATS = {"asf", "flac", "matroska", "mov"}
_MAX_EXCESS = 1.05
_MAX_OGG_PAGE_BYTES = 2**16


def path_of(name: str | os.PathLike[str]) -> Path:
    """`-` is standard input."""
    return STDIN if name == "-" else Path(name)


class AudioInput:
    """An FFmpeg container over `file`. `suffix` is the extension of the file's name."""

    def __init__(self, file: io.BufferedReader, suffix: str) -> None:
        self._file = file
        self._header = file.peek()
        if not self._header:
            raise InputError("the file is empty")
        self._is_headerless = detect_format(self._header) is None and suffix in HEADERLESS
        self.size_bytes: int | None = None
        """None for a pipe."""
        # FFmpeg probes by extension, and must not find a URL or a pattern in the name.
        name = "recording" + (suffix if suffix.isascii() and suffix[1:].isalnum() else "")
        reader = SimpleNamespace(name=name, read=file.read1)
        if file.seekable():
            self.size_bytes = file.seek(0, os.SEEK_END)
            file.seek(0)
            reader.seek = file.seek
            reader.tell = file.tell
        # No protocol has this name, so a playlist cannot open another file or a URL.
        options = {"protocol_whitelist": "none"}
        demuxer = None
        excess_bytes = (self.size_bytes or 0) - _read_riff_size(self._header)
        if self._is_headerless:
            demuxer, rate_hz = HEADERLESS[suffix]
            options |= {"sample_rate": str(rate_hz)} if rate_hz else {}
        elif self._header[8:12] == b"WAVE" and not 0 <= excess_bytes <= _SIZE_TOLERANCE_BYTES:
            # The header is stale. A correct length is used, since it excludes trailing tags.
            options["ignore_length"] = "1"
        # With max_pixels, probing decodes no cover art or video.
        try:
            self.container = av.open(
                cast(Any, reader), "r", demuxer, {"max_pixels": "1"}, container_options=options
            )
        except READ_ERRORS as error:
            raise InputError(
                f"not audio, or corrupt or truncated: {getattr(error, 'strerror', error)}; "
                "a file with no header needs an extension such as .ulaw"
            ) from error
        if not self.container.streams.audio:
            raise InputError("the file has no audio track")
        self.format = self.container.format.name.partition(",")[0]

    def create_decoder(self, track: av.AudioStream) -> av.AudioCodecContext:
        decoder = track.cctx
        if not decoder:
            raise InputError("the audio is in a codec that FFmpeg cannot decode")
        if self._is_headerless and decoder.name == "pcm_u8":
            return create_raw_decoder("adpcm_ima_oki", "mono", LINE_RATE_HZ)
        # FFmpeg selects a little-endian decoder for a big-endian WAV file.
        if self._header.startswith(b"RIFX") and decoder.name.endswith("le"):
            return create_raw_decoder(f"{decoder.name[:-2]}be", decoder.layout.name, decoder.rate)
        decoder.thread_count = 1
        return decoder

    def is_truncated(self, size_bytes: int) -> bool:
        """Whether the headers declare more audio than a file of `size_bytes` holds."""
        if self.format == "wav":
            riff_bytes = _read_riff_size(self._header)
            is_known = riff_bytes not in _PLACEHOLDER_SIZES
            return is_known and riff_bytes > size_bytes + _SIZE_TOLERANCE_BYTES
        if self.format == "ogg" and self._file.seekable():
            return self._is_last_ogg_page_missing(size_bytes)
        track = self.container.streams.audio[0]
        if self.format not in _SIZED_FORMATS or not track.cctx:
            return False
        seconds = (track.duration or 0) * (track.time_base or 0)
        return seconds * (track.cctx.bit_rate or 0) / 8 > _MAX_EXCESS * size_bytes

    def has_missing_tail(self, last_packet: av.Packet[Any]) -> bool:
        """Whether the headers declare audio after `last_packet`."""
        if self.format in _TIMED_FORMATS and last_packet.pts and last_packet.time_base:
            seconds = (last_packet.pts + (last_packet.duration or 0)) * last_packet.time_base
            if (self.container.duration or 0) / av.time_base > _MAX_EXCESS * seconds + 0.25:
                return True
        end_bytes = (last_packet.pos or 0) + last_packet.size
        return self.size_bytes is None and bool(last_packet.pos) and self.is_truncated(end_bytes)

    def _is_last_ogg_page_missing(self, size_bytes: int) -> bool:
        position = self._file.tell()
        self._file.seek(max(size_bytes - _MAX_OGG_PAGE_BYTES, 0))
        flags = self._file.read().rpartition(b"OggS\0")[2][:1]
        self._file.seek(position)
        # Bit 2 marks the end of the stream (RFC 3533).
        return not int.from_bytes(flags) & 4


def _read_riff_size(header: bytes) -> int:
    """The size of the whole file in bytes, according to its WAV header."""
    field = header[20:28] if header.startswith((b"RF64", b"BW64")) else header[4:8]
    return 8 + int.from_bytes(field, "big" if header.startswith(b"RIFX") else "little")


def create_raw_decoder(codec: str, layout: str, rate_hz: int) -> av.AudioCodecContext:
    decoder = cast(av.AudioCodecContext, av.CodecContext.create(codec, "r"))
    decoder.layout = layout
    decoder.sample_rate = rate_hz
    return decoder


def open_file(source: Path | bytes) -> io.BufferedReader:
    """`source` is a file, a pipe or an upload."""
    if isinstance(source, bytes):
        return io.BufferedReader(io.BytesIO(source))
    try:
        # Standard input can be a socket, which cannot be opened by its name.
        file = open(os.dup(0) if source == STDIN else source, "rb")  # noqa: SIM115, PTH123
    except (OSError, ValueError) as error:
        raise InputError(f"cannot open the file: {getattr(error, 'strerror', error)}") from error
    if file.isatty():
        raise InputError("this is a terminal; pipe a recording in, or name a file")
    os.set_blocking(file.fileno(), True)
    if file.seekable() or detect_format(file.peek()) != "MP4":
        return file
    # An MP4 file's index can follow its audio, so FFmpeg has to seek.
    with file:
        data = file.read(MAX_PIPED_MP4_BYTES + 1)
    if len(data) > MAX_PIPED_MP4_BYTES:
        raise InputError("an MP4 file from a pipe is limited to 64 MiB; name the file instead")
    return open_file(data)
