"""The report finds a bias that was injected into a scripted scorer."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import pytest

from evaluation.report.build import Plan, make_report
from evaluation.report.compare import compare
from evaluation.report.files import read_report
from evaluation.report.gate import Gate
from evaluation.systems import LocalModel, ModelInfo
from langid.model.scorer import Vote
from testbed.processes import command
from testbed.speech import write
from tests.support.scripted import load_scripted_model
from tests.support.synthetic import read_speech

ACCENTS = ("german", "korean", "us")


@dataclass(frozen=True)
class Planted(LocalModel):
    """The real call object with a made-up scorer: wrong 1 time in 20, or in 2 for victims."""

    victims: str = ""
    diary: str = ""

    def model_info(self):
        model = load_scripted_model()
        return ModelInfo(model.identity, model.spec.languages, model.spec, repr(self))

    def identify(self, clip, audio, settings):
        if self.diary:
            with open(self.diary, "a") as diary:  # noqa: PTH123
                print(clip.written_path, file=diary)
        return super().identify(clip, audio, settings)

    def get_model(self, clip):
        chance = 0.5 if self.victims in clip.columns.values() and self.victims else 0.05
        tag = "de" if zlib.crc32(clip.written_path.encode()) / 2**32 < chance else clip.language
        model = load_scripted_model()
        vote = np.where(np.array([*model.spec.languages, ""]) == tag, 0.0, -12)
        return replace(model, scorer=lambda snippet: Vote(vote))


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("speakers"), ["path,language,speaker,gender,accent"]
    for number in range(180):
        write(folder / f"{number}.wav", read_speech("en")[4000 + number : 16_000])
        rows.append(f"{number}.wav,en,s{number},{'FM'[number % 2]},{ACCENTS[number % 3]}")
    (folder / "m.csv").write_text("\n".join(rows))
    return folder / "m.csv"


def report_of(manifest, out, system, **plan):
    return make_report(
        Plan([manifest], out, conditions="none", **plan), system, system.model_info()
    )


@pytest.fixture(scope="module")
def outs(tmp_path_factory):
    return {victims: tmp_path_factory.mktemp("report") for victims in ("", "german", "female")}


@pytest.fixture(scope="module")
def planted(manifest, outs):
    gate = Gate(min_worst_accent_accuracy=0.85, max_gender_gap=0.15)
    return {
        victims: report_of(manifest, out, Planted("default", victims=victims), gate=gate)
        for victims, out in outs.items()
    }


def worse(report, grouping):
    return [row.group for row in report.verdict.worse_groups if row.grouping == grouping]


def test_with_no_bias_planted_none_is_found(planted):
    assert planted[""].verdict.worse_groups == []
    # 55 right in 60 misses no limit, but it cannot show that the accent has 85%.
    accent, gender, unusable = planted[""].gate.checks
    assert accent.is_thin and gender.passed and unusable.passed


def test_a_planted_accent_bias_is_found_and_traced_to_the_first_language(planted):
    report = planted["german"]
    assert (worse(report, "accent"), worse(report, "gender")) == (["german"], [])
    miss = report.accented_misses[0]
    assert (miss.accent, miss.is_first_language) == ("german", True)
    assert not report.gate.passed and "Refused: the model misses 1" in report.verdict.headline
    assert report.groups["accent"][0].local_sent_to_interpreter.value > 0.3


def test_the_time_to_a_route_is_given_by_language_accent_and_gender(planted):
    routes = planted["german"].routes
    assert {name: [row.group for row in rows] for name, rows in routes.items()} == {
        "language": ["en"], "accent": list(ACCENTS), "gender": ["female", "male"],
    }  # fmt: skip
    german, korean, _ = (row.routing for row in routes["accent"])
    assert german.wrong.low > korean.wrong.high


def test_a_planted_gender_bias_is_found(planted):
    assert (worse(planted["female"], "accent"), worse(planted["female"], "gender")) == (
        [],
        ["female"],
    )


def test_compare_finds_the_group_that_changed(planted, outs):
    rows = {row.name: row for row in compare(outs[""], outs["german"]).rows}
    assert rows["Right at 3 s, accent: german"].high < 0
    assert rows["Right at 3 s, accent: us"].value == 0
    done = command("langid-eval", "compare", outs[""], outs["german"])
    assert done.returncode == 0 and "B - A" in done.stdout


def test_a_report_reads_back_as_it_was_written(planted, outs):
    assert read_report(outs["german"])[0] == planted["german"]


def test_a_second_run_scores_only_what_is_new(manifest, tmp_path):
    system, lines = (
        Planted("default", diary=str(tmp_path / "diary")),
        manifest.read_text().split(),
    )
    for count in (4, 7):
        (part := manifest.with_name("part.csv")).write_text("\n".join(lines[: count + 1]))
        report_of(part, tmp_path, system)
    assert sorted((tmp_path / "diary").read_text().split()) == [f"{n}.wav" for n in range(7)]
