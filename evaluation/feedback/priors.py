"""A profile for the languages that really call.

Raw shares would be unsafe. They make the local language a hundred times as likely as the rest,
and a rare language a hundredth as likely as a common one, so those who most need an interpreter
would be taken for somebody else. So shares are flattened, and they only ever raise a weight. The
local language keeps its own, which also makes it no matter how few of its calls are confirmed.
"""

import math
from collections.abc import Collection, Mapping

import tomli_w
from msgspec import to_builtins
from msgspec.structs import replace

from langid.decision.profile import Profile

HEADER = "# Proposed by langid-eval feedback"
# The local language's in the `us` profile.
_LOCAL_WEIGHT = 20
# A language that every foreign caller spoke would get this times the local weight.
_MOST_OVER_LOCAL = 2
# Fewer could be slips of the hand.
_LEAST_CALLS = 3
# Added to the total, so that a first handful of calls cannot reach the top.
_PSEUDO_CALLS = 20


def propose(present: Profile, calls: Mapping[str, int], languages: Collection[str]) -> Profile:
    """`calls` counts the confirmed ones by language. The result names only `languages`."""
    local = present.local_language if present.local_language in languages else None
    priors = dict(present.priors or ({local: _LOCAL_WEIGHT} if local else {}))
    local_weight = priors.get(local, 1) if local else _LOCAL_WEIGHT
    ceiling = _MOST_OVER_LOCAL * min(local_weight, _LOCAL_WEIGHT)
    foreign = {tag: count for tag, count in calls.items() if tag != present.local_language}
    total = sum(foreign.values()) + _PSEUDO_CALLS
    for tag, count in foreign.items():
        weight = round(ceiling * math.sqrt(count / total))
        if tag in languages and count >= _LEAST_CALLS and weight > priors.get(tag, 1):
            priors[tag] = weight
    # A built-in profile's groups can name languages that a site's own model lacks.
    groups = {
        name: known
        for name, tags in present.groups.items()
        if (known := tuple(tag for tag in tags if tag in languages))
    }
    return replace(present, local_language=local, priors=priors, groups=groups)


def as_toml(profile: Profile) -> str:
    fields = to_builtins(profile)
    fields["priors"] = dict(sorted(profile.priors.items(), key=lambda prior: -prior[1]))
    # TOML has no null.
    for table, key in ((fields, "local_language"), (fields["thresholds"], "identified")):
        if table[key] is None:
            del table[key]
    return f"{HEADER}, which replaces this file. Use a copy.\n{tomli_w.dumps(fields)}"
