"""The real server process, with the scripted model."""

import re
import sys
from functools import partial
from pathlib import Path

from testbed.processes import Server

SCRIPTED_LAUNCHER = (sys.executable, "-m", "tests.support.scripted")
ScriptedServer = partial(Server, launcher=SCRIPTED_LAUNCHER)


MIB = 2**20


def get_peak_bytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])
