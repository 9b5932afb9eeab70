import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest
from hypothesis import settings

from langid.decision.recording import memoised
from langid.loading import load_model
from testbed.phones import Receiver
from testbed.processes import Server
from testbed.speech import CORPUS, ROOT, NotInstalledError
from tests.support.helpers import need
from tests.support.scripted import load_scripted_model
from tests.support.servers import ScriptedServer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


# If one of these starts late, the other core ends up idle.
SLOWEST_FILES = [
    "accuracy/langid/test_unknown_languages.py",
    "accuracy/langid/test_model.py",
    "model/langid/test_training.py",
    "accuracy/langid/test_adaptation.py",
    "accuracy/langid/test_scenes.py",
    "model/evaluation/test_report.py",
    "accuracy/langid/test_call.py",
]


def pytest_collection_modifyitems(items):
    ranks = {ROOT / "tests" / name: rank for rank, name in enumerate(SLOWEST_FILES)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except NotInstalledError as missing:
        need(False, missing)


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(autouse=True)
def without_lazy_modules():
    """Hypothesis looks into every module, and SpeechBrain's lazy ones then fail to load."""
    for name, module in list(sys.modules.items()):
        if type(module).__module__.startswith("speechbrain."):
            del sys.modules[name]


@pytest.fixture(scope="session")
def model():
    """Scripted. The model and accuracy tiers override it with the default model."""
    return load_scripted_model()


@pytest.fixture(scope="session")
def real_model():
    default = load_model()
    return replace(default, scorer=memoised(default.scorer, 500))


@pytest.fixture(scope="session")
def corpus():
    need((CORPUS / "languages.csv").exists(), "the speech corpus (set LANGID_TEST_CORPUS)")
    return CORPUS


@pytest.fixture(scope="session")
def server():
    """With the scripted model."""
    with ScriptedServer("--workers", "2") as running:
        yield running


@pytest.fixture(scope="session")
def real_server():
    with Server("--workers", "2") as running:
        yield running


@pytest.fixture(scope="module")
def webhook():
    with Receiver() as receiver:
        yield receiver
        receiver.shutdown()


@pytest.fixture
def stack():
    with ExitStack() as own:
        yield own
