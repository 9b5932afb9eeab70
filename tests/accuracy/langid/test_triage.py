"""From a folder of simulated calls, both sides on one channel, to an adapted model."""

import csv
import re
import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import langid
from langid.data.corpus import read_clip, split_by_speaker
from langid.data.manifest import read_manifest
from langid.errors import InputError
from langid.loading import open_vad
from langid.model.folder import find_folder, read_folder
from langid.simulation.cast import Cast
from langid.simulation.scenes import SCENES
from langid.training.adaptation.adapt import adapt
from langid.triage.triage import triage
from testbed.processes import command
from testbed.speech import prompt, prompt_file, silence, write

# The model cannot name Kinyarwanda.
CALLS = {"en": 6, "rw": 6, "es": 2}


@pytest.fixture(scope="module")
def site(corpus, tmp_path_factory):
    home, random = tmp_path_factory.mktemp("site"), np.random.default_rng(0)
    training, unheard = split_by_speaker(read_manifest(corpus / "train.csv"))
    cast, vad = Cast([lambda _: prompt("en")]), open_vad()

    def record(path, clips):
        speech = np.concatenate([*map(read_clip, clips)])
        call = cast.call(SCENES["mono-mix"], speech, vad, random)
        write(path, np.append(silence(2), call.sides[0]))
        return np.add(call.turns, 2)

    (home / "calls").mkdir()
    turns = {}
    for tag, count in CALLS.items():
        own = [clip for clip in training if clip.language == tag]
        for number in range(count):
            name = f"{tag}-{number}.wav"
            turns[name] = record(home / "calls" / name, own[3 * number : 3 * number + 3])
    record(home / "new.wav", [clip for clip in unheard if clip.language == "rw"][:3])
    write(home / "calls/silent.wav", silence(3))
    (home / "calls/=1+1.wav").write_bytes(b"RIFF\0\0\0\0")
    run = partial(command, "langid", timeout=600)
    flags = "--model", "fast", "--cache", home / "cache"
    done = run("triage", home / "calls", "--out", sheet := home / "calls/sheet.csv", *flags)
    rows = list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))
    return SimpleNamespace(**locals())


def spoken(row):
    return row["path"].partition("-")[0]


def filled(site, name, labels):
    """As a spreadsheet saves it where the decimal mark is a comma."""
    with (path := site.home / "calls" / name).open("w", encoding="cp1252", newline="") as file:
        writer = csv.DictWriter(file, site.rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"language": labels(row)} for row in site.rows)
    return path


def test_the_unknown_language_comes_first_and_only_sure_calls_are_model_labelled(site):
    assert [spoken(row) for row in site.rows[:5]].count("rw") >= 4, site.rows
    assert not any(row["language"] for row in site.rows)
    sure = [row for row in site.rows if row["model_labelled"]]
    assert len(sure) >= 4 and all(row["model_labelled"] == spoken(row) for row in sure)
    assert "16/16" in site.done.stderr


def test_a_row_says_where_the_caller_speaks(site):
    moments = np.arange(0, 60, 0.05)

    def is_within(spans):
        return np.any([(start <= moments) & (moments < end) for start, end in spans], axis=0)

    said, true = [], []
    for row in (row for row in site.rows if spoken(row) in ("rw", "es")):
        clocks = re.findall(r"(\d+):([\d.]+)", row["caller_speaks"])
        said.append(is_within(np.reshape([60 * int(m) + float(s) for m, s in clocks], (-1, 2))))
        true.append(is_within(site.turns[row["path"]]))
    both = np.logical_and(said, true).sum()
    assert both / np.sum(said) > 0.75 and both / np.sum(true) > 0.6


def test_a_bad_recording_costs_no_other_and_its_name_stays_text(site):
    notes = {row["path"]: row["note"] for row in site.rows[-2:]}
    assert notes["silent.wav"] == "no speech" and "cannot be read" in notes["./=1+1.wav"]
    assert site.done.returncode == 1 and "1 unreadable" in site.done.stdout


def test_triage_resumes_from_a_cache_that_holds_no_audio(site):
    sketches, before = sorted((site.home / "cache/triage").iterdir()), site.sheet.read_bytes()
    times = [path.stat().st_mtime_ns for path in sketches]
    sketches[0].unlink()
    sketches[1].write_bytes(b"cut")
    triage("fast", site.home / "calls", site.sheet, None, "us", site.home / "cache")
    assert site.sheet.read_bytes() == before
    assert [path.stat().st_mtime_ns for path in sketches[2:]] == times[2:]
    # The shortest snippet's samples would take more.
    assert max(path.stat().st_size for path in site.home.glob("cache/*/*")) < 4_000


def test_triage_never_replaces_somebodys_labels(site):
    before = (path := filled(site, "mine.csv", spoken)).read_bytes()
    with pytest.raises(InputError, match="may hold your data"):
        triage("fast", site.home / "calls", path, None, "us", site.home / "cache")
    assert path.read_bytes() == before


def test_the_foreign_side_of_two_is_the_callers(tmp_path):
    write(tmp_path / "a.wav", prompt("en", 8), prompt("fr", 8))
    shutil.copy(prompt_file("it"), tmp_path / "b.wav")
    # The second run must not take the first one's cache for recordings.
    for _ in range(2):
        triage("fast", tmp_path, tmp_path / "sheet.csv", None, "us", tmp_path / "cache")
    clips = sorted(read_manifest(tmp_path / "sheet.csv"), key=lambda clip: clip.path)
    heard = [(own.columns["channel"], own.columns["sounds_like"].split()[0]) for own in clips]
    assert heard == [("2", "French"), ("", "Italian")]


def test_a_filled_manifest_teaches_a_language_that_a_new_caller_then_gets(site):
    path = filled(site, "labels.csv", lambda row: "Kinyarwanda" * (spoken(row) == "rw"))
    done = site.run("adapt", path, "--out", out := site.home / "model", *site.flags)
    assert re.search(r"Kinyarwanda +6 +0% before, +[1-9]\d+% after", done.stdout), done
    assert "English, model-labelled" in done.stdout
    assert langid.identify(site.home / "new.wav", model=str(out)).language == "rw"
    assert langid.identify(prompt_file("fr"), model=str(out)).language == "fr"
    old, new = read_folder(find_folder("fast")), read_folder(out)
    is_moved = (old.tables.output_weight != new.tables.output_weight).any(axis=1)
    assert {*np.array([*old.spec.speakers, ""])[is_moved]} <= {*CALLS}
    assert new.spec.calibration.offsets["rw"] and "rw" not in new.spec.recalls
    with pytest.raises(InputError, match="has already learnt from"):
        adapt(str(out), None, path, site.home / "again")


def test_wrong_labels_write_no_model(site):
    path = filled(
        site, "wrong.csv", lambda row: "Tigrinya" * bool(re.search("-[135]", row["path"]))
    )
    done = site.run("adapt", path, "--out", out := site.home / "worse", *site.flags)
    assert done.returncode == 3 and "No model was written" in done.stderr, done.stdout
    assert not out.exists()


@pytest.mark.parametrize(
    ("language", "label", "message"),
    [
        (None, "", "has no labels yet"),
        (None, "Kinyarwnda", r"row \d+: unknown language"),
        ("rw", "rw", "leave out the language"),
    ],
)
def test_a_manifest_that_cannot_teach_says_why(site, language, label, message):
    with pytest.raises(InputError, match=message):
        adapt("fast", language, filled(site, "bad.csv", lambda _: label), site.home / "none")
