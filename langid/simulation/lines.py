"""Simulated telephone lines, the same for training and for the bias report."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import soxr

from langid.audio.codecs import decode, encode
from langid.audio.line import LINE_RATE_HZ, Samples, at_level, to_samples
from langid.errors import LangidError

_PACKET_SAMPLES = to_samples(0.02)
_SOX_RAW = ["-t", "f32", "-r", str(LINE_RATE_HZ), "-c", "1"]


@dataclass(frozen=True)
class SimulatedLine:
    codec: str = "mulaw"
    band_hz: tuple[float, float] = (300, 3400)
    speed: float = 1
    noise_snr_db: float | None = None
    packet_loss: float = 0
    level_rms: float = 0.05
    microphone_db: tuple[float, ...] = (0, 0)
    """Gains at even steps from 0 to 4 kHz."""
    echo_seconds: float = 0
    amr_mode: int = 4
    """0 to 7; 4 is 7.4 kbit/s."""

    def __call__(
        self, samples: Samples, random: np.random.Generator, noise: Samples | None = None
    ) -> Samples:
        """Without a recording of noise, the noise is pink."""
        if self.speed != 1:
            samples = soxr.resample(samples, LINE_RATE_HZ * self.speed, LINE_RATE_HZ)
        if not len(samples):
            return samples
        heard = at_level(self.filtered(samples, random), 1)
        if self.noise_snr_db is not None:
            if noise is None:
                noise = pink_noise(len(heard), random)
            noise = np.resize(np.roll(noise, random.integers(len(noise))), len(heard))
            heard += at_level(self.filtered(noise, random), 10 ** (-self.noise_snr_db / 20))
        heard = self._through_codec(np.clip(at_level(heard, self.level_rms), -0.99, 0.99))
        kept = random.random(len(heard) // _PACKET_SAMPLES + 1) >= self.packet_loss
        return heard * np.repeat(kept, _PACKET_SAMPLES)[: len(heard)]

    def filtered(self, samples: Samples, random: np.random.Generator) -> Samples:
        # Padded, so that the filter's tail does not wrap round, to a size whose FFT is quick.
        size = 4096 * (len(samples) // 4096 + 3)
        hz = np.maximum(np.fft.rfftfreq(size, 1 / LINE_RATE_HZ), 1)
        low_hz, high_hz = self.band_hz
        gain: np.ndarray = ((1 + (low_hz / hz) ** 8) * (1 + (hz / high_hz) ** 48)) ** -0.5
        steps_hz = np.linspace(0, LINE_RATE_HZ / 2, len(self.microphone_db))
        gain = gain * 10 ** (np.interp(hz, steps_hz, self.microphone_db) / 20)
        if self.echo_seconds:
            decay = np.logspace(0, -3, to_samples(self.echo_seconds))
            room = 0.04 * decay * random.normal(size=len(decay))
            gain = gain * (1 + np.fft.rfft(room, size))
        spectrum = np.fft.rfft(samples - samples.mean(), size) * gain
        return np.fft.irfft(spectrum)[: len(samples)].astype(np.float32)

    def _through_codec(self, samples: Samples) -> Samples:
        if self.codec == "amr":
            coded = _sox(samples.tobytes(), *_SOX_RAW, "-", "-t", "amr-nb", f"-C{self.amr_mode}")
            return np.frombuffer(_sox(coded, "-t", "amr-nb", "-", *_SOX_RAW), np.float32)
        return decode(encode(samples, self.codec), self.codec)


LINES = {
    "g711": SimulatedLine(),
    "gsm": SimulatedLine("gsm"),
    "amr": SimulatedLine("amr"),
    "loss10": SimulatedLine(packet_loss=0.1),
    "noise15": SimulatedLine(noise_snr_db=15),
    "noise5": SimulatedLine(noise_snr_db=5),
    "slow": SimulatedLine(speed=0.8),
    "fast": SimulatedLine(speed=1.2),
}


def random_line(random: np.random.Generator, codecs: Sequence[str]) -> SimulatedLine:
    """A handset, a room and a network, each drawn at random."""
    return SimulatedLine(
        codec=str(random.choice(codecs)),
        band_hz=(random.uniform(80, 400), random.uniform(3100, 3900)),
        noise_snr_db=random.uniform(5, 30) if random.random() < 0.5 else None,
        packet_loss=random.uniform(0, 0.1) if random.random() < 0.15 else 0,
        level_rms=10 ** random.uniform(-2.2, -0.6),
        microphone_db=tuple(random.normal(0, 3.5, 7)),
        echo_seconds=random.uniform(0.1, 0.6) if random.random() < 0.3 else 0,
        amr_mode=int(random.integers(8)),
    )


def pink_noise(count: int, random: np.random.Generator) -> Samples:
    size = 1 << count.bit_length()
    spectrum = np.fft.rfft(random.normal(size=size)) / np.sqrt(np.arange(size // 2 + 1) + 1)
    return np.fft.irfft(spectrum)[:count].astype(np.float32)


def is_available(codec: str) -> bool:
    return codec != "amr" or bool(shutil.which("sox"))


def _sox(data: bytes, *arguments: str) -> bytes:
    if not is_available("amr"):
        raise LangidError("simulating AMR needs the sox program (Debian: apt install sox)")
    done = subprocess.run(["sox", "-D", *arguments, "-"], input=data, capture_output=True)
    if done.returncode:
        raise LangidError(f"sox cannot simulate AMR: {done.stderr.decode().strip()}")
    return done.stdout
