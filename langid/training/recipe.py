"""What a training run is made from."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from langid.decision.profile import BUILT_IN
from langid.errors import InputError
from langid.languages import tag_of
from langid.text import read_toml

Count = Annotated[int, Meta(gt=0)]
Percent = Annotated[int, Meta(ge=50, le=200)]
Codec = Literal["mulaw", "alaw", "gsm", "amr"]


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    train: str
    calibration: str
    noise: str = ""
    profile: str = "us"
    wrong_cost: Annotated[float, Meta(gt=2)] = 10
    front_end: Literal["encoder", "logmel"] = "encoder"
    encoder: str = "whisper-small"
    second_encoder: str = ""
    check_encoder: str = ""
    features_from: str = ""
    slim_from: str = ""
    slim_examples: Annotated[int, Meta(ge=0)] = 0
    slim_share: Annotated[float, Meta(ge=0.2, le=1)] = 0.76
    slim_frame_share: Annotated[float, Meta(ge=0.3, le=1)] = 0.5
    other_languages: tuple[str, ...] = ()
    unseen_languages: tuple[str, ...] = ()
    leave_out: tuple[str, ...] = ()
    speed_percent: tuple[Percent, Percent] = (80, 120)
    codecs: tuple[Codec, ...] = ("mulaw", "mulaw", "mulaw", "alaw", "alaw", "gsm", "amr")
    examples: Count = 24_000
    calibration_share: Annotated[float, Meta(gt=0)] = 1 / 3
    second_examples: tuple[Count, Count] = (5_000, 8_000)
    validation_examples: Count = 1_000
    speaker_share: Annotated[float, Meta(gt=0, le=1)] = 1
    epochs: Count = 4
    batch_size: Count = 64
    learning_rate: Annotated[float, Meta(gt=0)] = 1e-3
    width: Count = 256
    seed: Annotated[int, Meta(ge=0)] = 1

    @property
    def encoder_name(self) -> str | None:
        return self.encoder if self.front_end == "encoder" else None


def read_recipe(name: str, corpus: Path | None = None) -> Recipe:
    """A TOML file or a built-in recipe. Its manifests lie in `corpus`, or else beside it."""
    built_in = Path(str(files("langid.training") / "recipes" / f"{name}.toml"))
    path = built_in if name.isalpha() and built_in.is_file() else Path(name)
    if path == built_in and corpus is None:
        raise InputError(f"the {name} recipe needs --corpus, the folder with its manifests")
    recipe = read_toml(path, Recipe)
    if recipe.speed_percent[0] > recipe.speed_percent[1]:
        raise InputError(f"{path}: speed_percent must go from slow to fast")
    for name in ("second_encoder", "check_encoder"):
        if getattr(recipe, name) and not recipe.encoder_name:
            raise InputError(f"{path}: {name} needs the encoder front end")
    folder = (corpus or path.parent).resolve()
    return replace(
        recipe,
        train=str(folder / recipe.train),
        calibration=str(folder / recipe.calibration),
        noise=recipe.noise and str(folder / recipe.noise),
        profile=recipe.profile if recipe.profile in BUILT_IN else str(folder / recipe.profile),
        unseen_languages=tuple(map(tag_of, recipe.unseen_languages)),
        other_languages=tuple(map(tag_of, recipe.other_languages)),
        leave_out=tuple(map(tag_of, recipe.leave_out)),
    )
