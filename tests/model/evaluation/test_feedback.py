"""`langid-eval feedback` on the logs of two servers with different models."""

import gzip
import json
import subprocess

from langid.v1 import langid_pb2 as pb
from testbed.processes import BIN, Server, eventually
from testbed.speech import mulaw


def test_two_real_servers_side_by_side(real_server, tmp_path):
    began = len(real_server.lines)
    with Server("--model", "fast", "--workers", "1") as canary:
        # The canary's client lists no Spanish, so that it has a real failure to show.
        for replica, candidates in ((real_server, []), (canary, ["en", "fr"])):
            for tag, confirmer in (("es", real_server), ("fr", canary), ("en", None)):
                call_id = f"{tag}-{replica.address}"
                result = replica.results(mulaw(tag), call_id=call_id, candidates=candidates)[-1]
                for spoken in ("German", tag) if confirmer else ():
                    request = pb.ConfirmLanguageRequest(result=result, language=spoken)
                    confirmer.stub.ConfirmLanguage(request, timeout=10)
        eventually(lambda: canary.logged("call", call_id=call_id))
        eventually(lambda: real_server.logged("confirmation", call_id=f"es-{canary.address}")[1:])
    (tmp_path / "old.log.gz").write_bytes(
        gzip.compress("".join(real_server.lines[began:]).encode())
    )
    done = subprocess.run(
        [BIN / "langid-eval", "feedback", "-", tmp_path / "old.log.gz", "--out", tmp_path,
         "--canary", "fast", "--max-loss", "0.02"],
        input="".join(canary.lines), capture_output=True, text=True, timeout=60,
    )  # fmt: skip
    assert done.returncode == 3 and "B could be worse by more than 2 points" in done.stderr
    assert "4 of 6 calls (66.7%) are confirmed" in done.stdout
    found = json.loads((tmp_path / "feedback.json").read_text())
    comparison = found["comparison"]
    models = [own.started["model"] for own in (real_server, canary)]
    assert [comparison["baseline"], comparison["canary"]] == models
    shares = {row["name"]: (row["before"], row["after"]) for row in comparison["rows"]}
    assert shares["Not routed rightly: Spanish (es)"] == (0, 1)
    assert shares["Not routed rightly: French (fr)"] == (0, 0)
    assert shares["Sent to an interpreter needlessly"] == (0, 0)
    assert 1 <= found["site"]["confirmed"]["median_speech_seconds"] <= 6
    assert (found["replaced_confirmations"], found["warnings"]) == (4, [])
