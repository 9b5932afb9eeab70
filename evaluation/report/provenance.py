"""What was tested on what, and whether the model had met the test data before."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec import convert

from evaluation.report.records import Provenance, RunSettings, SourceSummary, TestedManifest
from evaluation.systems import ModelInfo, SystemUnderTest
from langid.commands import RELEASE
from langid.data.manifest import Clip
from langid.data.provenance import clip_digest, speaker_digest
from langid.storage import file_hash


def provenance(
    model_info: ModelInfo, manifests: Sequence[Path], settings: RunSettings
) -> Provenance:
    sources = model_info.spec.sources if model_info.spec else ()
    return Provenance(
        model=model_info.identity,
        release=RELEASE,
        made=datetime.now(UTC).isoformat(timespec="seconds"),
        settings=settings,
        manifests=[
            TestedManifest(path.resolve().name, file_hash(path) if path.is_file() else None)
            for path in manifests
        ],
        sources=convert(sources, list[SourceSummary], from_attributes=True),
    )


def overlap_warnings(
    model_info: ModelInfo, system: SystemUnderTest, all_clips: Sequence[Clip]
) -> list[str]:
    if not model_info.spec:
        return [
            "The server's model is not the one given by --model, so what it was trained on is not "
            "known, and overlap with the test data was not checked."
        ]
    warnings, digests = [], {clip.path: clip_digest(clip) for clip in all_clips}
    for source in model_info.spec.sources:
        data, known = f"the model's {source.use} data ({source.name})", set(source.clips)
        is_calibration = "calibration" in source.use
        clips = [c for c in all_clips if not (is_calibration and system.held_out_fold(c))]
        met = sum(digests[clip.path] in known for clip in clips)
        remedy = " With --cross-fit, each is judged by a model that has not seen it."
        if met:
            warnings.append(f"{met} test clips are in {data}.{remedy * is_calibration}")
        if source.use == "calibration":
            continue
        speakers = {speaker_digest(clip.speaker) for clip in clips} & set(source.speakers)
        if speakers:
            warnings.append(f"{len(speakers)} test speakers have the same ids as some in {data}.")
        corpora = {clip.columns.get("corpus") for clip in clips}
        if shared := [corpus for corpus in source.corpora if corpus in corpora]:
            warnings.append(f"Not out of domain: {', '.join(shared)} is also in {data}.")
    return warnings
