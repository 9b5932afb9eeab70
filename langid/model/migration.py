"""Brings the model.json of an earlier format up to date, in memory."""

from typing import Any

Json = dict[str, Any]

# Format 1 divided the sum of n votes by n ** discount. The correlation gives the same at this n.
_MATCHED_VOTES = 3


def migrated(spec: Json) -> Json:
    if spec.get("format_version") != 1:
        return spec
    return spec | {
        "format_version": 2,
        "turns": spec["schedule"],
        "local_language": "en",
        "calibration": _calibration(spec["calibration"]),
        "held_out_calibrations": {
            fold: _calibration(fit) for fold, fit in spec["held_out_calibrations"].items()
        },
    }


def _calibration(fit: Json) -> Json:
    """Format 1's formula, multiplied out into the fusion's weights."""

    def scorer(name: str) -> list[float]:
        weight, slope = fit[f"{name}_weight"], fit[f"{name}_slope"]
        change = fit[f"untrained_{name}_share"] - 1
        return [weight, slope, weight * change, slope * change]

    unknown = -fit["unknown_score"], -fit["unknown_slope"]
    return fit | {
        "weights": {
            "tokens": scorer("pretrained"),
            "network": scorer("network"),
            "known": [*unknown, fit["untrained_offset"], fit["untrained_slope"]],
            "other": [fit["other_offset"], 0, 0, 0],
            "local": [fit["english_offset"], fit["english_slope"], 0, 0],
        },
        "vote_correlation": (_MATCHED_VOTES ** fit["vote_discount"] - 1) / (_MATCHED_VOTES - 1),
        # The stricter of format 1's two, since it serves a first vote too.
        "threshold": fit["early_threshold"],
    }
