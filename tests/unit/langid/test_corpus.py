"""Reading clips for training."""

import numpy as np
import pytest

from langid.audio.line import to_linear16
from langid.data.corpus import read_clip
from langid.data.manifest import clips_in
from langid.errors import InputError
from testbed.speech import write
from tests.support.synthetic import read_speech


def test_the_call_takers_side_is_never_learnt_by_accident(tmp_path):
    write(tmp_path / "call.wav", read_speech("en", 3), read_speech("fr", 3))
    with pytest.raises(InputError, match="--channel"):
        read_clip(*clips_in(tmp_path, "fr"))


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "sln"])
def test_a_long_recording_is_drawn_from_a_minute_at_a_time(tmp_path, suffix):
    # A tone that grows louder, so that its level tells the time.
    seconds = np.arange(200 * 8000) / 8000
    sound = np.sin(2 * np.pi * 500 * seconds) * seconds / 250
    if suffix == "sln":
        (tmp_path / "call.sln").write_bytes(to_linear16(sound))
    else:
        write(tmp_path / f"call.{suffix}", sound)
    [clip], random = clips_in(tmp_path, "fr"), np.random.default_rng(0)
    drawn = [read_clip(clip, random) for _ in range(12)]
    assert [len(own) / 8000 for own in drawn] == pytest.approx([60] * 12, abs=1)
    starts = [own[:8000].std() * 2**0.5 * 250 for own in drawn]
    assert min(starts) < 30 and max(starts) > 110
    assert len(read_clip(clip)) == len(sound)
