"""`langid-eval report` with the default model."""

import csv
import json

from evaluation.systems import LocalModel
from testbed.processes import command
from testbed.speech import prompt, prompt_file, silence, write
from tests.accuracy.evaluation.test_report import report_of


def test_the_command_end_to_end_and_against_a_server(real_server, tmp_path):
    write(tmp_path / "=1+1.wav", prompt("fr", 4))
    write(tmp_path / "two.wav", prompt("ru", 4), prompt("en", 4))
    write(tmp_path / "quiet.wav", silence(2))
    (tmp_path / "broken.wav").write_text("no")
    (tmp_path / "m.csv").write_text(
        "path,language,accent\n=1+1.wav,fr,<script>x</script>\ntwo.wav,ru,@a\nquiet.wav,none,\n"
        f"{prompt_file('it', 'vm-intro')},Tigrinya,\n"
        "broken.wav,en,\ngone.wav,en,\ntwo.wav,Klingonish,\n"
    )
    (tmp_path / "gate.toml").write_text("max_gender_gap = 0.5")
    shared = ["report", tmp_path / "m.csv", "--line", "g711"]
    local = command(
        "langid-eval", *shared, "--out", tmp_path / "a", "--gate", tmp_path / "gate.toml"
    )
    assert local.returncode == 3 and "max_gender_gap = 0.5: not measurable" in local.stdout
    remote = ["--out", tmp_path / "b", "--server", real_server.address, "--conditions", "none"]
    assert command("langid-eval", *shared, *remote).returncode == 0
    calls, page = ((tmp_path / "a" / name).read_text() for name in ("calls.csv", "report.html"))
    assert calls == (tmp_path / "b/calls.csv").read_text()
    rows = list(csv.DictReader(calls.splitlines()))
    assert [row["outcome"] for row in rows[2:3] + rows[4:]] == ["no_speech", *["error"] * 3]
    assert (rows[0]["path"], rows[0]["decided_language"]) == ("'=1+1.wav", "fr")
    assert "<script>" not in page and "&lt;script&gt;" in page and "m.csv row 7" in page
    report = json.loads((tmp_path / "a/report.json").read_text())
    assert report["unseen"]["never_met"]["languages"] == ["ti"] and len(report["conditions"]) >= 7
    assert report["routes"] == json.loads((tmp_path / "b/report.json").read_text())["routes"]
    french, russian = report["routes"]["language"]
    assert russian["group"] == "ru" and russian["routing"]["right"]["value"] == 1
    assert french["group"] == "fr" and 1 < french["routing"]["median_seconds"] < 15
    # No clip is in English, so there is nobody to play the call-taker.
    scenes = {row["scene"] for row in report["scenes"]}
    assert {"whisper", "quiet"} < scenes and "mono-mix" not in scenes
    assert (rows[1]["summed_all_3s"], rows[1]["inferred_channel"]) == ("ru", "1")
    assert "1 clips have several channels" in page


def test_training_data_in_a_test_is_called_out(corpus, tmp_path):
    head, *rows = (corpus / "train.csv").read_text().splitlines()
    (tmp_path / "m.csv").write_text("\n".join([head, *(f"{corpus}/{row}" for row in rows[::1500])]))
    warnings = " ".join(report_of(tmp_path / "m.csv", tmp_path, LocalModel("default")).warnings)
    assert all(words in warnings for words in ("test clips", "test speakers", "Not out of domain"))
