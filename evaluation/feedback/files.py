"""The command's folder, and its four files."""

from pathlib import Path

import pandas as pd
from msgspec.structs import asdict

from evaluation.feedback.priors import HEADER, as_toml
from evaluation.feedback.records import Feedback
from evaluation.report.outputs import OutputFiles, as_csv, as_json
from evaluation.report.page import template
from langid.decision.profile import Profile

PAGE, PROFILE = "feedback.html", "proposed-profile.toml"
_COLUMNS = [
    "call_id", "time", "language", "verdict", "outcome", "decided_language", "model", "profile",
]  # fmt: skip
FEEDBACK_FILES = OutputFiles({
    "confirmed.csv": ",".join(f'"{name}"' for name in _COLUMNS),
    "feedback.json": r'\{\s*"format_version": \d+,\s*"first_time"',
    PAGE: r"\s*<!doctype html>.*<title>Confirmed calls<",
    PROFILE: HEADER,
})  # fmt: skip


def write_feedback(feedback: Feedback, calls: pd.DataFrame, profile: Profile, folder: Path) -> None:
    texts = {
        "confirmed.csv": as_csv(calls.loc[calls["is_confirmed"], _COLUMNS]),
        "feedback.json": as_json(feedback),
        PAGE: template(PAGE).render(asdict(feedback)),
        PROFILE: as_toml(profile),
    }
    FEEDBACK_FILES.write_texts(folder, texts)
