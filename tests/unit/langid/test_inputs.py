"""Manifests, profiles and language names, as people write them."""

import io
import tarfile
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.report.gate import Gate, read_gate
from langid.data.manifest import read_manifest
from langid.decision.profile import read_profile
from langid.errors import InputError
from langid.languages import tag_of
from langid.text import read_text

CLEAN = "path,language,gender,accent\nà.wav,en,female,irish\nb.wav,zh,male,\n"


def listed(path):
    return [
        (clip.written_path, clip.language, clip.columns.get("gender"), clip.columns.get("accent"))
        for clip in read_manifest(path)
    ]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode(),
        ("Test calls, May,,\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n")).encode(),
        "Path, Language ,GENDER,Accent\nà.wav,EN-us,F,Irish\nb.wav,Mandarin,Male\n".encode(),
        f"```csv\n{CLEAN}```\n".encode(),
        (CLEAN.replace("accent\n", "accent\n,,(stated),\n") + "Total,,2,\n").encode(),
    ],
)
def test_a_manifest_as_a_spreadsheet_saves_it(tmp_path, saved):
    (tmp_path / "m.csv").write_bytes(saved)
    assert listed(tmp_path / "m.csv") == [
        ("à.wav", "en", "female", "irish"),
        ("b.wav", "zh", "male", ""),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,tongue\na.wav,en\n", "path and language"),
        ("path,language,language\na.wav,en,es\n", "two columns"),
        ("path,language\na,b.wav,en\n", "row 2 has more cells"),
        ('path,language\n"a.wav,en\nb.wav,en\n', "row 3"),
        ("path,language\n", "no clips"),
    ],
)
def test_an_ambiguous_manifest_names_its_cause(tmp_path, text, cause):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_manifest(tmp_path / "m.csv")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Spanish/a.wav": "", "Spanish/notes.txt": ""}, ("Spanish/a.wav", "es", None, None)),
        (
            {
                "clips/a.mp3": "",
                "validated.tsv": "client_id\tpath\tsentence\tgender\taccents\tlocale\n"
                'x\ta.mp3\t"Half a quote\tfemale_feminine\tScottish\tzh-HK\n',
            },
            ("clips/a.mp3", "yue", "female", "scottish"),
        ),
        (
            {"es_419/audio/test/1.wav": "", "es_419/test.tsv": '7\t1.wav\t"A\ta\ta |\t9\tMALE\n'},
            ("audio/test/1.wav", "es", "male", None),
        ),
        (
            {"speakers_all.csv": "age,filename,native_language,sex,,\n20,thai1,thai,famale,,\n"},
            ("recordings/thai1.mp3", "en", "female", "thai"),
        ),
        (
            {
                "speakers_all.csv": "filename,native_language,sex,file_missing?\n"
                "thai1,thai,male,TRUE\nthai2,thai,male,FALSE\n"
            },
            ("recordings/thai2.mp3", "en", "male", "thai"),
        ),
        (
            {
                "sps-corpus-5.0-2026-09-11-tr/audios/spontaneous-speech-tr-1.mp3": "",
                "sps-corpus-5.0-2026-09-11-tr/ss-reported-audios-tr.tsv": "client_id\taudio_file\n",
                "sps-corpus-5.0-2026-09-11-tr/ss-corpus-tr.tsv": "client_id\taudio_id\taudio_file\t"
                "transcription\tgender\taccents\tlanguage\n"
                'x\t1\tspontaneous-speech-tr-1.mp3\t"A\tdo_not_wish_to_say\t\tTürkçe\n',
            },
            ("audios/spontaneous-speech-tr-1.mp3", "tr", "", ""),
        ),
    ],
    ids=["folders", "common-voice", "fleurs", "accent-archive", "missing-file", "spontaneous"],
)
def test_public_corpora_as_they_are_downloaded(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert listed(tmp_path) == [expected]


@pytest.mark.parametrize(
    ("written", "tag"),
    [
        ("ES-mx", "es"), ("spa", "es"), ("ger", "de"), ("iw", "he"), ("jw", "jv"), ("cmn", "zh"),
        ("Cantonese", "yue"), ("haitian creole", "ht"), ("Filipino", "tl"), ("Farsi", "fa"),
    ],
)  # fmt: skip
def test_languages_as_people_write_them(model, written, tag):
    assert tag_of(written, model.spec.languages) == tag


@pytest.mark.parametrize("written", ["Spanish/English", "English or French", "", "und", "x" * 999])
def test_a_language_is_never_guessed(written):
    with pytest.raises(InputError, match="unknown language"):
        tag_of(written)


def test_an_unknown_language_offers_the_nearest(model):
    with pytest.raises(InputError, match=r"nearest: Spanish \(es\)"):
        tag_of("Spansh", model.spec.languages)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('local_langauge = "en"', "local_langauge"),
        ("[priors]\nes = -1", "priors"),
        ("[priors]\nes = 2\nSpanish = 3", "same language"),
        ("[thresholds]\nidentified = 95", "identified"),
        ('local_language = "en"\n[groups]\na = ["en", "es"]', "local language"),
        ("format_version = 2", "format_version"),
        ("", "sets nothing"),
        ('local_language = ""', "unknown language"),
    ],
)
def test_a_wrong_profile_names_its_cause(model, tmp_path, text, cause):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_profile(str(tmp_path / "site.toml"), model.spec.languages)


@pytest.fixture
def fleurs(tmp_path, monkeypatch):
    """The archive of a download from the hub."""
    monkeypatch.setenv("LANGID_CACHE", str(tmp_path / "cache"))
    (audio := tmp_path / "fleurs/data/es_419/audio").mkdir(parents=True)
    (audio.parent / "test.tsv").write_text("7\t1.wav\tA\ta\ta |\t9\tMALE\n")
    with tarfile.open(audio / "test.tar.gz", "w:gz") as tar:
        (member := tarfile.TarInfo("test/1.wav")).size = 5
        tar.addfile(member, io.BytesIO(b"sound"))
    return audio / "test.tar.gz"


@pytest.mark.parametrize("given_path", ["", "data", "data/es_419", "data/es_419/test.tsv"])
def test_fleurs_is_read_from_its_archive(tmp_path, fleurs, given_path):
    for _ in range(2):
        [clip] = read_manifest(tmp_path / "fleurs" / given_path)
        assert (clip.language, clip.path.read_bytes()) == ("es", b"sound")
    assert list(fleurs.parent.iterdir()) == [fleurs]


def test_a_half_downloaded_archive_is_refused_by_name(tmp_path, fleurs):
    fleurs.write_bytes(fleurs.read_bytes()[:60])
    with pytest.raises(InputError, match=r"test\.tar\.gz is damaged"):
        read_manifest(tmp_path / "fleurs")


@pytest.mark.parametrize("folder", ["clips", "audio/calls"])
def test_a_sites_own_table_is_not_taken_for_a_public_corpus(tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "calls.tsv").write_text(f"path\tlanguage\n{folder}/a.wav\tes\n")
    assert listed(tmp_path / "calls.tsv") == [(f"{folder}/a.wav", "es", None, None)]


@pytest.mark.parametrize("name", ["вагнер", "Иван", "José", "Ñuño", "李", "coding: cp1252 é"])
def test_a_short_manifest_in_utf_8_keeps_its_names(tmp_path, name):
    (tmp_path / "m.csv").write_bytes(f"path,language\n{name}.wav,ru\nb.wav,en\n".encode())
    assert read_manifest(tmp_path / "m.csv")[0].written_path == f"{name}.wav"


@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_text_is_never_guessed_at(tmp_path_factory, encoding, text):
    (path := tmp_path_factory.mktemp("text") / "a.txt").write_bytes(text.encode(encoding))
    assert read_text(path) == text


@pytest.mark.parametrize(("on_disk", "written"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_an_accented_name_is_found_however_it_is_composed(tmp_path, on_disk, written):
    (tmp_path / normalize(on_disk, "José.wav")).touch()
    text = normalize(written, "path,language,speaker\nJosé.wav,es,José\n")
    (tmp_path / "m.csv").write_bytes(text.encode())
    [clip] = read_manifest(tmp_path / "m.csv")
    assert clip.path.exists() and clip.speaker == normalize("NFC", "José")


@pytest.mark.parametrize(
    "label",
    [
        "NA", "nan", "NaN", "tbd", "TBC", "n/a", "#N/A", "<NA>", "null", "nil", "unknown", "unk",
        "und", "?", "-", "not_set", "to-do", "mul", "zxx", "mis", "any",
    ],
)  # fmt: skip
def test_a_missing_label_is_not_a_language(tmp_path, label):
    (tmp_path / "m.csv").write_text(f"path,language\na.wav,{label}\n")
    assert f"unknown language {label!r}" in read_manifest(tmp_path / "m.csv")[0].problem


@pytest.mark.parametrize(
    ("written", "tag"),
    [("Min Nan Chinese", "nan"), ("nan-tw", "nan"), ("Nauru", "na"), ("no", "nb"), ("mam", "mam")],
)
def test_a_language_whose_code_looks_like_a_missing_label_can_be_named(written, tag):
    assert tag_of(written) == tag


def test_a_missing_value_is_neither_a_group_nor_a_speaker(tmp_path):
    (tmp_path / "m.csv").write_text(
        "path,language,speaker,gender,accent\n"
        "a.wav,en,unknown,Prefer not to say,N/A\nb.wav,en,NaN,None,None\n"
    )
    assert [dict(clip.columns) for clip in read_manifest(tmp_path / "m.csv")] == [
        {"speaker": "", "gender": "", "accent": ""},
        {"speaker": "", "gender": "", "accent": "none"},
    ]


@pytest.mark.parametrize(
    "text",
    [
        "min_accuracy = 0.9\rmax_ece = 0.1\r",
        'min_accuracy\xa0=\xa00.9\nmax_ece = "0.1"\n',
    ],
)
def test_a_gate_as_it_is_pasted(tmp_path, text):
    (tmp_path / "gate.toml").write_bytes(text.encode())
    assert read_gate(tmp_path / "gate.toml") == Gate(min_accuracy=0.9, max_ece=0.1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```toml\nmax_ece = 0.1\n```\n", "line 1.*```toml"),
        ("max_ece = 0,1", "max_ece = 0,1"),
        ("max_ece = nan", "max_ece"),
        ("max_ece = 5", "max_ece"),
    ],
)
def test_a_wrong_gate_names_its_cause(tmp_path, text, cause):
    (tmp_path / "gate.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_gate(tmp_path / "gate.toml")
