"""Gates, comparisons and a report's folder, on made-up results."""

import json
import os
import shutil
from dataclasses import dataclass

import pytest

from evaluation import runner
from evaluation.report.build import Plan, make_report
from evaluation.report.compare import compare, objections
from evaluation.report.files import REPORT_FILES, read_report
from evaluation.report.gate import Gate, check_gate, finding
from evaluation.systems import LocalModel, ModelInfo
from langid.decision.result import Ranked, Result
from langid.errors import InputError
from testbed.processes import command
from testbed.speech import silence, write

FILES = ("calls.csv", "report.json", "report.html")


@dataclass(frozen=True)
class Scripted(LocalModel):
    """Right, but for the speakers whose numbers are in `mistaken`."""

    mistaken: range = range(0)

    def identify(self, clip, audio, settings):
        tag = "es" if int(clip.speaker) in self.mistaken else "en"
        result = Result("identified", tag, None, 0.99, (Ranked(tag, 0.99),), (tag,), votes=1)
        return [result] * len(settings)


@pytest.fixture(scope="module")
def report_of(tmp_path_factory):
    """English speakers. Odd numbers are men, and the first three have an accent of their own."""
    folder = tmp_path_factory.mktemp("calls")
    for number in range(400):
        write(folder / f"{number}.wav", silence(0.01) + number / 1_000)

    def made(speakers, mistaken=range(0), out=None, gate=None):
        rows = (
            f"{n}.wav,en,{n},{'FM'[n % 2]},{'us' if n > 2 else 'rare'}" for n in range(speakers)
        )
        (folder / "m.csv").write_text("\n".join(["path,language,speaker,gender,accent", *rows]))
        out = out or tmp_path_factory.mktemp("report")
        plan = Plan([folder / "m.csv"], out, conditions="none", gate=gate)
        with pytest.MonkeyPatch.context() as patch:
            # Workers, simulated dialogues and plots have no bearing on these tests, and are slow.
            patch.setattr(runner, "in_parallel", lambda work, jobs, label: map(work, jobs))
            patch.setattr("evaluation.report.build._with_dialogues", lambda figures, *_: figures)
            patch.setattr("evaluation.report.page.accuracy_plot", lambda lengths: "")
            patch.setattr("evaluation.report.page.reliability_plot", lambda bins: "")
            tested = ModelInfo("scripted", ["en", "es"], None, None)
            return make_report(plan, Scripted("", mistaken=mistaken), tested), out

    return made


@pytest.fixture(scope="module")
def few(report_of):
    return report_of(46, gate=Gate(max_local_sent_to_interpreter=0.005))


@pytest.fixture(scope="module")
def many(report_of):
    return report_of(400)


def checked(report, **limit):
    return check_gate(Gate(**limit), report).checks[0]


def test_a_limit_that_the_data_is_too_thin_to_show_says_how_much_it_takes(few):
    report, out = few
    check = report.gate.checks[0]
    assert (check.value, check.passed, report.gate.passed) == (0, False, False)
    # With no errors, Clopper and Pearson's bound is 0.5% at 736 speakers.
    assert 736 <= check.speakers_needed <= 800
    assert f"about {check.speakers_needed} speakers; there are 46" in finding(check)
    assert "too thin to show 1" in report.verdict.headline
    assert finding(check) in (out / "report.html").read_text()
    assert read_report(out)[0] == report


@pytest.mark.parametrize(
    "limit",
    [
        {"min_accuracy": 0.97},
        {"min_worst_accent_accuracy": 0.97},
        {"max_gender_gap": 0.03},
        {"max_local_sent_to_interpreter": 0.03},
        {"max_undecided": 0.03},
        {"max_ece": 0.04},
    ],
    ids=str,
)
def test_each_limit_needs_enough_speakers(few, many, limit):
    thin = checked(few[0], **limit)
    assert thin.is_thin and not thin.passed and checked(many[0], **limit).passed
    assert thin.speakers < thin.speakers_needed <= 200


def test_the_speakers_that_a_gate_asks_for_are_about_enough(report_of):
    def check(speakers):
        return checked(report_of(speakers, range(0, 400, 20))[0], min_accuracy=0.9)

    needed = check(40).speakers_needed
    assert check(round(1.2 * needed)).passed and not check(round(0.7 * needed)).passed


def test_a_limit_of_no_errors_can_never_be_shown(many):
    check = checked(many[0], max_local_sent_to_interpreter=0)
    assert not check.passed and "No amount of data" in finding(check)


def test_a_small_group_that_plainly_misses_a_limit_is_not_overlooked(report_of):
    check = checked(report_of(200, range(3))[0], min_worst_accent_accuracy=0.9)
    assert (check.value, check.passed, check.is_thin) == (0, False, False)


@pytest.fixture(scope="module")
def worse_for_men(report_of):
    return report_of(400, range(1, 60, 2))[1]


def test_compare_gates_a_release(many, worse_for_men):
    gated = command("langid-eval", "compare", many[1], worse_for_men, "--json", "--max-loss", "0.5")
    assert gated.returncode == 3 and json.loads(gated.stdout)["paired_clips"] == 400
    assert "B is worse: Right at 3 s, gender: male, from 100.0% to 85.0%" in gated.stderr
    assert "gender: female" not in gated.stderr


def test_an_equal_or_better_release_passes(many, worse_for_men):
    assert objections(compare(many[1], many[1]), 0.02) == []
    assert objections(compare(worse_for_men, many[1]), 0.02) == []


def test_a_comparison_that_is_too_thin_or_has_lost_clips_does_not_pass(few, many):
    [thin] = objections(compare(few[1], few[1]), 0.02)
    assert "on 46 speakers" in thin and "about 183" in thin
    assert objections(compare(many[1], few[1]), 0.5) == ["B has no result for 354 of A's clips."]


@pytest.mark.parametrize(
    ("name", "damaged"),
    [
        ("report.json", lambda text: "[]"),
        ("report.json", lambda text: "{}"),
        ("report.json", lambda text: text[:-9]),
        ("calls.csv", lambda text: ""),
        ("calls.csv", lambda text: text[:-40]),
        ("calls.csv", lambda text: "".join(text.splitlines(keepends=True)[:-1])),
        ("calls.csv", lambda text: text.replace("summed_all_3s", "renamed")),
    ],
)
def test_a_damaged_report_is_not_compared(few, tmp_path, name, damaged):
    copy = shutil.copytree(few[1], tmp_path / "copy")
    (copy / name).write_text(damaged((copy / name).read_text()))
    with pytest.raises(InputError, match="not a report that can be read"):
        compare(few[1], copy)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("place", [shutil.copy, os.symlink, os.link])
def test_a_users_file_is_never_replaced(report_of, tmp_path, name, place):
    (own := tmp_path / "own").write_text("path,language\n")
    place(own, tmp_path / name)
    with pytest.raises(InputError, match=f"{name} already exists"):
        report_of(1, out=tmp_path)
    assert (tmp_path / name).read_text() == own.read_text() == "path,language\n"


def test_the_manifest_is_safe_and_the_refusal_comes_before_the_model(tmp_path):
    (manifest := tmp_path / "calls.csv").write_text("path,language\na.wav,en\n")
    done = command("langid-eval", "report", manifest, "--out", tmp_path, "--model", "absent")
    assert done.returncode == 1 and "calls.csv is an input" in done.stderr
    assert manifest.read_text() == "path,language\na.wav,en\n"


def test_an_earlier_reports_table_is_safe_as_a_manifest(few, tmp_path):
    (tmp_path / "link.csv").symlink_to(few[1] / "calls.csv")
    with pytest.raises(InputError, match="is an input"):
        REPORT_FILES.check_directory(few[1], [tmp_path / "link.csv"])


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_earlier_report_is_replaced_but_not_one_that_it_links_to(report_of, few, tmp_path, link):
    for name in FILES:
        link(few[1] / name, tmp_path / name)
    report_of(2, out=tmp_path)
    assert [read_report(folder)[0].clips for folder in (tmp_path, few[1])] == [2, 46]
