"""feedback.json, as typed records. Their field names are the file's keys."""

from msgspec import Struct

from evaluation.report.changes import Row
from evaluation.report.records import Dispatch, Mistake

FORMAT_VERSION = 1


class Coverage(Struct, frozen=True):
    """How many of the calls with one kind of result were confirmed."""

    result: str
    calls: int
    confirmed: int


class Tables(Struct, frozen=True):
    coverage: list[Coverage]
    all_calls: Dispatch
    """With unconfirmed calls that were named local taken to be so."""
    confirmed: Dispatch
    languages: dict[str, Dispatch]
    """Confirmed calls, by what the caller spoke, commonest first."""
    mistakes: list[Mistake]


class Deployment(Struct, frozen=True):
    """A model with a profile."""

    name: str
    model: str
    profile: str
    tables: Tables


class Canary(Struct, frozen=True):
    baseline: str
    canary: str
    rows: list[Row]
    unmeasured: list[str]
    """The rates for which one of the two has no call."""


class Prior(Struct, frozen=True):
    language: str
    calls: int
    present: float
    proposed: float


class Feedback(Struct, frozen=True):
    format_version: int
    first_time: str
    last_time: str
    calls: int
    confirmed: int
    replaced_confirmations: int
    warnings: list[str]
    site: Tables
    deployments: list[Deployment]
    """In the order in which they first took a call."""
    comparison: Canary | None
    priors: list[Prior]
    unknown_languages: dict[str, int]
    """Confirmed calls in languages that the model does not know."""
