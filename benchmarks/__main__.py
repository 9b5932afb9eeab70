"""python -m benchmarks [NAME...]: every benchmark, or those named."""

import json
import sys

from benchmarks import interfaces, load, outages, siprec

BENCHMARKS = {
    own.__name__: own
    for own in (
        interfaces.starts, interfaces.files, interfaces.streams, interfaces.python,
        interfaces.dialogues, interfaces.long_calls, interfaces.adapt, load.idle, load.silent,
        load.workers, load.sustained, load.overload, load.bridge, outages.burst, outages.faults,
        siprec.siprec_cost, siprec.siprec_delay, siprec.siprec_leaks, siprec.siprec_loss,
    )
}  # fmt: skip

for name in sys.argv[1:] or BENCHMARKS:
    for label, figure in BENCHMARKS[name]():
        print(f"{name}: {label}: {json.dumps(figure)}", flush=True)
