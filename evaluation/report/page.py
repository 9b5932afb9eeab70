"""report.html. Jinja escapes every value, so text from a manifest stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from msgspec.structs import asdict

from evaluation.report.calls import GROUP_SECONDS
from evaluation.report.gate import finding
from evaluation.report.plots import accuracy_plot, reliability_plot
from evaluation.report.records import Report
from evaluation.statistics import LEAST_SPEAKERS
from langid.languages import name_of

_LINE_NAMES = {
    "g711": "G.711",
    "gsm": "GSM full rate",
    "amr": "AMR-NB at 7.4 kbit/s",
    "loss10": "G.711, 10% of packets lost",
    "noise15": "G.711, pink noise at 15 dB",
    "noise5": "G.711, pink noise at 5 dB",
    "slow": "G.711, speed 0.8",
    "fast": "G.711, speed 1.2",
}


def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("evaluation.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda value: f"{value:.1%}"
    environment.filters["points"] = lambda value: f"{round(100 * value, 1) + 0:+.1f}"
    environment.filters["language"] = lambda tag: name_of(tag) if tag else "no speech found"
    return environment.get_template(name)


def render_page(report: Report) -> str:
    return template("report.html").render(
        asdict(report),
        accuracy_plot=accuracy_plot,
        reliability_plot=reliability_plot,
        finding=finding,
        line_names=_LINE_NAMES,
        group_seconds=GROUP_SECONDS,
        least_speakers=LEAST_SPEAKERS,
    )
