"""A client that knows only gRPC reflection."""

import json
import subprocess

import pytest

from testbed.processes import requests
from tests.support.helpers import program
from tests.support.synthetic import read_mulaw


@pytest.mark.parametrize("language", ["es", "fr", "ru"])
def test_grpcurl_needs_only_reflection(server, language):
    from google.protobuf.json_format import MessageToJson

    method = "langid.v1.LanguageIdentifier/StreamIdentify"
    done = subprocess.run(
        [program("grpcurl"), "-plaintext", "-d", "@", server.address, method],
        input="".join(map(MessageToJson, requests(read_mulaw(language), 10**6))),
        capture_output=True, text=True, timeout=60,
    )  # fmt: skip
    final = json.loads("[" + done.stdout.replace("}\n{", "},{") + "]")[-1]["result"]
    assert (final["language"], final["is_final"]) == (language, True)
