"""A report's folder: writing its three files, and reading them back."""

import io
import json
from pathlib import Path

import msgspec
import pandas as pd

from evaluation.report.calls import COMPARED_COLUMNS
from evaluation.report.outputs import OutputFiles, as_csv, as_json
from evaluation.report.page import render_page
from evaluation.report.records import FORMAT_VERSION, Report
from langid.errors import InputError

REPORT_FILES = OutputFiles({
    "calls.csv": '"path","language","outcome","decided_language","error","row","clip_hash",',
    "report.json": r'\{\s*"format_version": \d+,\s*"clips": \d+,\s*"unusable"',
    "report.html": r"\s*<!doctype html>.*<title>Bias report: ",
})  # fmt: skip


def write_report(report: Report, calls: pd.DataFrame, folder: Path) -> None:
    texts = {
        "calls.csv": as_csv(calls),
        "report.json": as_json(report),
        "report.html": render_page(report),
    }
    REPORT_FILES.write_texts(folder, texts)


def read_report(path: Path) -> tuple[Report, pd.DataFrame]:
    """`path` is the folder or a file in it. Every cell of the calls is text."""
    folder = path.parent if path.is_file() else path
    try:
        data = json.loads((folder / "report.json").read_bytes())
        if (found := data["format_version"]) != FORMAT_VERSION:
            raise ValueError(f"its format is {found}, and this release reads {FORMAT_VERSION}")
        if not (table := (folder / "calls.csv").read_bytes()).endswith(b"\n"):
            raise ValueError("calls.csv is cut short")
        calls = pd.read_csv(io.BytesIO(table), dtype=str, keep_default_na=False)
        if missing := [name for name in COMPARED_COLUMNS if name not in calls]:
            raise ValueError(f"calls.csv has no column {missing[0]!r}")
        report = msgspec.convert(data, Report)
        if len(calls) != report.clips:
            raise ValueError(f"calls.csv has {len(calls)} of its {report.clips} calls")
        return report, calls
    except (OSError, ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is not a report that can be read: {error}") from error
