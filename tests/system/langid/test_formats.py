"""Public sample files, and real speech, in many formats."""

import csv

import pytest

from langid.audio.files import duration_seconds, open_recording, read_recording
from testbed.speech import CORPUS, prompt
from tests.support.helpers import need
from tests.support.loggers import Track, muxed
from tests.unit.langid.test_recordings import COMPRESSED


def test_every_sample_format_has_its_listed_duration():
    folder = CORPUS.parent / "formats"
    need(folder.is_dir(), "the format samples beside the corpus")
    rows = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(rows) > 30
    for row in rows:
        with open_recording(folder / row["file"]) as chunks:
            seconds = sum(chunk.shape[1] for chunk in chunks) / 8000
            assert bool(chunks.message) == ("early-eof" in row["file"]), row["file"]
        assert seconds == pytest.approx(float(row["seconds"]), abs=0.011), row["file"]


@pytest.mark.parametrize("form", [*COMPRESSED, ("wav", "pcm_s16le")], ids="-".join)
def test_a_stretch_can_be_read_from_the_middle(tmp_path, form):
    path = tmp_path / "call"
    path.write_bytes(muxed(*form, Track(prompt("ru")[8000:72_000], 16_000)))
    # ADTS states no length, so it is estimated from the bit rate.
    assert duration_seconds(path) == pytest.approx(8, abs=1 if form[0] == "adts" else 0.3)
    assert read_recording(path, start_seconds=5).size / 8000 == pytest.approx(3.3, abs=0.75)
