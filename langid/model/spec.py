"""model.json: everything that a model folder says about itself."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from langid.audio.line import LINE_RATE_HZ
from langid.model.components import GRAPH_VERSION
from langid.model.turns import TurnModel

FORMAT_VERSION = 2
Probability = Annotated[float, Meta(gt=0.5, le=1)]


Weights = dict[str, tuple[float, float, float, float]]
"""For each term of the fusion: its weight, and that weight's slopes in log duration, in how
untrained a language is, and in their product.
"""


class Calibration(Struct, frozen=True):
    weights: Weights = {}
    second_weights: Weights = {}
    """For a vote that the second stage has joined."""
    offsets: dict[str, float] = {}
    second_offsets: dict[str, float] = {}
    """What a language's score gains at the site that the model was adapted to."""
    vote_correlation: Annotated[float, Meta(ge=0, le=1)] = 0.4
    threshold: Probability = 0.95

    # Not fitted, since results hardly depend on them. A format 1 folder brings its own.
    centring: float = 0.9
    """The share of Whisper's bias towards some tokens that is removed."""
    network_sharpness: float = 0.65
    network_log_floor: float = -7
    log_speakers_for_trust: float = 0
    """A language with this many training speakers counts as half trained."""
    vote_log_floor: float = -9


class Source(Struct, frozen=True):
    """Data that a model learnt from. Speakers and clips are short hashes, not names."""

    use: Literal["training", "calibration", "training and calibration", "adaptation"]
    name: str
    languages: tuple[str, ...]
    clip_count: int
    hours: float
    corpora: tuple[str, ...] = ()
    licences: tuple[str, ...] = ()
    speakers: tuple[str, ...] = ()
    clips: tuple[str, ...] = ()


class Recall(Struct, frozen=True):
    """Clips whose language ranked first among all, with no prior, and clips tested."""

    right: int
    clips: int


class Spec(Struct, frozen=True):
    name: str
    encoder: str | None
    tokens: tuple[str, ...]
    """The languages that the encoder scores, in its order."""
    speakers: dict[str, float]
    """The languages that the network scores, in its order, with their training speakers."""
    other_languages: tuple[str, ...] = ()
    site_demand: dict[str, float] = {}
    """For a language that it has learnt from a site's calls: its prior, as a share of a profile's
    highest foreign one. It holds where the profile does not list the language.
    """
    second_encoder: str | None = None
    check_encoder: str | None = None
    check_bars: dict[str, float] = {}
    """For each token, the log odds that the check must give it."""
    local_language: str | None = None
    """Of the profile that it was calibrated to."""
    turns: TurnModel = TurnModel()
    calibration: Calibration = Calibration()
    held_out_calibrations: dict[str, Calibration] = {}
    """For each fold of the calibration data, the fit that did not see it."""
    recalls: dict[str, Recall] = {}
    sources: tuple[Source, ...] = ()
    hashes: dict[str, str] = {}
    format_version: int = FORMAT_VERSION
    graph_version: int = GRAPH_VERSION
    sample_rate_hz: int = LINE_RATE_HZ

    @property
    def classes(self) -> list[str]:
        """Every language that is scored, including those reported as some other language."""
        return sorted({*self.tokens, *self.speakers})

    @property
    def languages(self) -> list[str]:
        """What can be named. A vote scores these, then "some other language"."""
        return [tag for tag in self.classes if tag not in self.other_languages]
