"""The real server with a vote that costs nothing, so that only the plumbing is timed.

With VOTE_SECONDS, each vote sleeps for that long. Each is for French, or for VOTE_LANGUAGE.
"""

import os
import time
from dataclasses import replace

import numpy as np

from langid import loading
from langid.model.scorer import Question, Vote
from serving.cli import main

model = loading.load_model()
is_chosen = np.array([*model.spec.languages, ""]) == os.environ.get("VOTE_LANGUAGE", "fr")
vote = Vote(np.where(is_chosen, 0.0, -20))


def score(question: Question) -> Vote:
    time.sleep(float(os.environ.get("VOTE_SECONDS", 0)))
    return vote


loading.load_model = lambda *_, **__: replace(model, scorer=score)
main()
