"""The alerts at a simulated centre's base rate, judged by promtool."""

import json
import os
import subprocess
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
import yaml

from testbed.speech import ROOT
from tests.support.call_centre import (
    DAY,
    HOUR,
    LANGUAGES,
    VERDICTS,
    WEEK,
    Centre,
    minutes_to_fire,
    modelled_firing,
)
from tests.support.helpers import program

RULES = ROOT / "deploy/prometheus/rules.yml"
GROUPS = [group["name"] for group in yaml.safe_load(RULES.read_text())["groups"]]
REPLICAS = 2
STEP = 5
SEED = 1
NEW_SITE = Centre(opens_at=4 * HOUR)
FAILS_AT = 6 * HOUR


def scraped(counts):
    """The counters of replicas that share the calls, and restart about twice a day."""
    random, minutes = np.random.default_rng(SEED), len(counts.calls)
    results = [f'outcome="identified",language="{tag}"' for tag in LANGUAGES]
    results += ['outcome="undecided"', 'outcome="no_speech"']
    names = [f"langid_calls_total{{{labels}" for labels in results]
    names += [
        f'langid_confirmations_total{{language="{tag}",verdict="{verdict}"'
        for tag in LANGUAGES
        for verdict in VERDICTS
    ]
    events = np.hstack([counts.calls, counts.confirmations.reshape(minutes, -1)]).astype(int)
    shares = random.multinomial(events, [1 / REPLICAS] * REPLICAS)
    yield {"series": 'up{job="langid"}', "values": f"1x{minutes}"}
    yield {"series": 'up{job="langid-bridge"}', "values": f"0x{minutes}"}
    for replica in range(REPLICAS):
        restarts = np.sort(random.integers(1, minutes, 1 + 2 * minutes // DAY))
        lives = np.split(shares[..., replica], restarts)
        totals = np.vstack([life.cumsum(0) for life in lives])
        for name, values in zip(names, totals.T.tolist(), strict=True):
            if any(values):
                runs = (f"{value}+0x{len(list(run)) - 1}" for value, run in groupby([0, *values]))
                yield {"series": f'{name},instance="{replica}"}}', "values": " ".join(runs)}


def fired(minutes, alert=".+"):
    """A query that gives 1 if such an alert fired in the last minutes, and otherwise nothing."""
    firing = f'ALERTS{{alertstate="firing", alertname=~"{alert}"}}'
    return f"group(max_over_time({firing}[{minutes}m]))"


def expect(query, minute, *values):
    samples = [{"value": value} for value in values]
    return {"expr": query, "eval_time": f"{minute}m", "exp_samples": samples}


@pytest.fixture
def promtool(tmp_path):
    def check(counts, *expectations):
        case = {"interval": "1m", "input_series": list(scraped(counts))}
        suite = {"rule_files": [str(RULES)], "evaluation_interval": f"{STEP}m"}
        suite |= {"group_eval_order": GROUPS, "tests": [case | {"promql_expr_test": expectations}]}
        (path := tmp_path / "test.yml").write_text(json.dumps(suite))
        command = [program("promtool"), "test", "rules", path]
        frugal = os.environ | {"GOGC": "800", "GOMAXPROCS": "1"}
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=frugal)
        assert done.returncode == 0, done.stdout + done.stderr

    return check


def test_a_normal_first_week_fires_nothing(promtool):
    counts = Centre(confirmed_share=0.8).simulate(SEED, WEEK)
    tests_running = "count(count by (check, change) (langid:cusum:evidence))"
    promtool(counts, expect(fired(WEEK), WEEK), expect(tests_running, WEEK, 4))


@pytest.mark.parametrize(
    ("failure", "foreign_share", "confirmed_share", "alert", "within"),
    [
        ("spanish_to_portuguese", 1 / 10, 0, "LangidLanguageSurged", 90),
        ("spanish_to_portuguese", 1 / 20, 0, "LangidLanguageSurged", 150),
        ("spanish_to_portuguese", 1 / 10, 0.8, "LangidWrongRoutes", 60),
        ("all_english", 1 / 10, 0, "LangidLanguageSurged", 90),
        ("all_english", 1 / 20, 0, "LangidLanguageSurged", 150),
        ("all_english", 1 / 10, 0.8, "LangidWrongRoutes", 60),
        ("no_calls", 1 / 10, 0, "LangidNoCalls", 45),
    ],
)
def test_a_failure_fires_on_the_first_day_and_when_the_model_says(
    promtool, failure, foreign_share, confirmed_share, alert, within
):
    centre = replace(NEW_SITE, foreign_share=foreign_share, confirmed_share=confirmed_share)
    counts = centre.simulate(SEED, FAILS_AT + 3 * HOUR, failure, FAILS_AT)
    modelled = int(modelled_firing(counts)[alert].argmax())
    promtool(
        counts,
        expect(fired(DAY), FAILS_AT),
        expect(fired(DAY, alert), FAILS_AT + within, 1),
        expect(fired(DAY, alert), modelled - 2 * STEP),
        expect(fired(DAY, alert), modelled + 2 * STEP, 1),
    )


def test_a_lasting_failure_is_not_learnt_and_a_repair_ends_the_alerts(promtool):
    repaired_at = FAILS_AT + DAY
    end = repaired_at + 6 * HOUR
    centre = replace(NEW_SITE, confirmed_share=0.8)
    counts = centre.simulate(SEED, end, "spanish_to_portuguese", FAILS_AT, repaired_at)
    # Both with the confirmations and without them, some alert fires at every evaluation.
    firing = f"count_over_time(group by (check) (ALERTS)[{20 * HOUR * 60 - 1}s:{STEP}m])"
    throughout = expect(f"sum({firing})", repaired_at, 2 * 20 * HOUR // STEP)
    promtool(counts, throughout, expect(fired(3 * HOUR), end))


def test_confirmations_bring_the_alert_sooner():
    def delay(centre, seed):
        return minutes_to_fire(centre.simulate(seed, 2 * DAY, "all_english", DAY), DAY)

    confirming = replace(NEW_SITE, confirmed_share=0.8)
    assert np.median([delay(NEW_SITE, seed) - delay(confirming, seed) for seed in range(20)]) > 0
