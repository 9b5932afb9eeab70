"""From a folder of recordings to a manifest that is ready for labelling."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from langid.audio.recordings.folders import recordings_in
from langid.decision.profile import read_profile
from langid.errors import InputError
from langid.kept import KeptModel
from langid.model.folder import find_folder, identity_of, read_folder
from langid.triage.hearing import check_local_language
from langid.triage.order import ordered
from langid.triage.sheet import Row, check_replaceable, write_sheet
from langid.triage.sketch import sketch_of


class Summary(NamedTuple):
    recordings: int
    doubtful: int
    sure: int
    unreadable: int

    def in_words(self) -> str:
        silent = self.recordings - self.doubtful - self.sure - self.unreadable
        return (
            f"{self.recordings} recordings: {self.doubtful} in doubt, {self.sure} model-labelled, "
            f"{silent} without speech, {self.unreadable} unreadable (see the note column)."
        )


def triage(
    model: str, folder: Path, out: Path, channel: int | None, profile: str, cache: Path
) -> Summary:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    found, ours = map(Path, recordings_in(str(folder))), cache.resolve()
    if not (paths := [path for path in found if not path.parent.resolve().is_relative_to(ours)]):
        raise InputError(f"{folder} holds no recordings")
    check_replaceable(out, cache)
    home = find_folder(model)
    bundle = read_folder(home)
    check_local_language(site := read_profile(profile, bundle.spec.languages))
    work = partial(sketch_of, identity_of(home), site, channel)
    sketches = list(KeptModel(bundle, cache, home).each(work, paths, "recordings"))
    write_sheet([Row(paths[n], sketches[n], own) for n, own in ordered(sketches)], out, cache)
    return Summary(
        len(sketches),
        sum(bool(own.sound) and not own.sure_language for own in sketches),
        sum(bool(own.sure_language) for own in sketches),
        sum(own.is_unreadable for own in sketches),
    )
