"""A call from end to end with the `fast` model, on speech that the project synthesised."""

import json

import langid
from testbed.processes import Server, command
from testbed.speech import ROOT

EXAMPLE = ROOT / "examples/synthetic.ogg"


def test_the_server_and_the_library_identify_the_example_call():
    with Server("--model", "fast", "--workers", 1) as server:
        flags = ["--server", server.address, "--speed", 20, "--json"]
        process = command("langid-server", "call", *flags, EXAMPLE)
    final = json.loads(process.stdout.splitlines()[-1])
    assert (final["outcome"], final["language"], final["is_final"]) == ("identified", "de", True)
    assert langid.identify(EXAMPLE, model="fast").language == "de"
