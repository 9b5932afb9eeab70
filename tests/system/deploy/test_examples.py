"""The example clients."""

import shutil
import sys

from testbed.speech import ROOT
from tests.support.deploy import output
from tests.support.helpers import program
from tests.support.synthetic import read_mulaw


def test_the_python_example(server):
    answer = output(
        sys.executable, ROOT / "examples/client.py", server.address, input=read_mulaw("fr")
    )
    assert answer == "OUTCOME_IDENTIFIED fr\n"


def test_a_node_client_built_from_the_proto_alone(server, tmp_path):
    shutil.copytree(ROOT / "proto", tmp_path / "proto")
    folder = shutil.copytree(ROOT / "examples/node", tmp_path / "examples/node")
    output(program("npm"), "install", "--no-audit", "--no-fund", cwd=folder)
    answer = output(program("node"), folder / "client.js", server.address, input=read_mulaw("ru"))
    assert answer == "OUTCOME_IDENTIFIED ru\n"
