"""report.json, as typed records. Their field names are the file's keys."""

from msgspec import Struct, field

from evaluation.statistics import DetectionCosts, Rate, Reliability
from langid.decision.profile import Profile

FORMAT_VERSION = 1


class Length(Struct, frozen=True):
    """Accuracy after this much speech, by each way of combining votes."""

    seconds: int
    single: Rate
    majority: Rate
    summed: Rate


class Accuracy(Struct, frozen=True):
    languages: int
    lengths: list[Length]

    def after(self, seconds: int) -> Rate | None:
        return next((row.summed for row in self.lengths if row.seconds == seconds), None)


class LanguageAccuracy(Struct, frozen=True):
    language: str
    accuracy: Rate


class Dispatch(Struct, frozen=True):
    """What dispatch would see. A rate is None if there is no call to measure it on."""

    wrong_interpreter: Rate | None
    missed_interpreter: Rate | None
    local_sent_to_interpreter: Rate | None
    undecided: Rate | None
    median_speech_seconds: float | None


class Group(Dispatch, frozen=True):
    group: str
    accuracy: Rate
    gap: Rate | None
    """From the other callers of the same languages."""
    is_worse: bool


class TrueAlerts(Struct, frozen=True):
    """Of the calls flagged as needing an interpreter, the share that do."""

    value: float
    low: float
    high: float
    found: Rate
    false_alerts: Rate = field(name="false")


class AccentedMiss(Struct, frozen=True):
    accent: str
    taken_for: str
    calls: int
    is_first_language: bool


class Mistake(Struct, frozen=True):
    pair: tuple[str, str]
    """The language that was spoken, and the one that was named."""
    calls: int


class Confusion(Struct, frozen=True):
    labels: list[str]
    counts: list[list[int]]
    commonest: list[Mistake]


class Unseen(Struct, frozen=True):
    """The outcomes of calls whose language cannot be named."""

    languages: list[str]
    other_language: Rate
    undecided: Rate
    identified: Rate
    mistaken_for: list[Mistake]


class Condition(Struct, frozen=True):
    line: str
    accuracy: Rate
    wrong: Rate
    undecided: Rate


class Routing(Struct, frozen=True):
    """Simulated dialogues. Seconds run from the caller's first word to the right route."""

    right: Rate
    wrong: Rate
    median_seconds: float | None
    p90_seconds: float | None


class GroupRouting(Struct, frozen=True):
    group: str
    routing: Routing


class SceneRouting(Struct, frozen=True):
    scene: str
    about: str
    foreign: Routing | None
    local: Routing | None


class Unusable(Struct, frozen=True):
    row: str
    path: str
    error: str


class RunSettings(Struct, frozen=True):
    line: str | None
    profile: str
    profile_content: Profile
    candidates: tuple[str, ...]
    listed: tuple[str, ...]
    base_rate: float
    conditions: str
    cross_fitted_clips: int
    tested: str
    seed: int


class TestedManifest(Struct, frozen=True):
    name: str
    sha256: str | None


class SourceSummary(Struct, frozen=True):
    """A model's `Source`, without the hashes of its speakers and clips."""

    use: str
    name: str
    languages: tuple[str, ...]
    clip_count: int
    hours: float
    corpora: tuple[str, ...]
    licences: tuple[str, ...]


class Provenance(Struct, frozen=True):
    model: str
    release: str
    made: str
    settings: RunSettings
    manifests: list[TestedManifest]
    sources: list[SourceSummary]


class Check(Struct, frozen=True, omit_defaults=True):
    name: str
    limit: float
    value: float | None
    passed: bool
    bound: float | None = None
    """The worse end of the value's 95% interval, which is what is held against the limit."""
    is_thin: bool = False
    """The value is within the limit, and the bound is not."""
    speakers: int | None = None
    speakers_needed: int | None = None
    """If `is_thin`: about how many would show it. None if no number would."""


class GateResult(Struct, frozen=True):
    passed: bool
    checks: list[Check]


class WorseGroup(Struct, frozen=True):
    grouping: str
    group: str


class Verdict(Struct, frozen=True):
    headline: str
    is_adverse: bool
    worse_groups: list[WorseGroup]
    points: list[str]


class Figures(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that was measured. The gate and the verdict follow from it."""

    format_version: int
    clips: int
    unusable: list[Unusable]
    clips_without_speaker: int
    accuracy: dict[str, Accuracy]
    """Among `all` languages, and among the `listed` ones."""
    languages: list[LanguageAccuracy]
    groups: dict[str, list[Group]]
    """By the name of the grouping, with the least accurate group first."""
    dispatch: Dispatch
    dispatch_listed: Dispatch
    true_alerts: TrueAlerts | None
    accented_misses: list[AccentedMiss]
    confusion: Confusion
    unseen: dict[str, Unseen | None]
    """For languages `never_met`, `taught_as_other`, and `left_off` the list."""
    noise_given_a_language: Rate | None
    calibration: Reliability | None
    nist: DetectionCosts | None
    conditions: list[Condition]
    warnings: list[str]
    provenance: Provenance
    scenes: list[SceneRouting] = []
    routes: dict[str, list[GroupRouting]] = {}
    """By `language`, `accent` and `gender`, with the caller's side alone."""


class Report(Figures, frozen=True, kw_only=True):
    gate: GateResult | None
    verdict: Verdict
