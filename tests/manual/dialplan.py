"""The dialplan in docs/telephony.md, in a real Asterisk: pytest tests/manual/dialplan.py

The suite does not collect this file, because Debian's stable releases have no Asterisk.
"""

import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from testbed.phones import Bridge, Receiver
from testbed.processes import Process, eventually, free_port
from testbed.speech import prompt_file
from tests.integration.serving.test_vendors import DIALPLAN, HOSTS
from tests.support.helpers import program

SITE_MODULES = [
    "app_playback", "app_queue", "app_verbose", "bridge_simple", "codec_ulaw", "format_wav",
    "pbx_config", "res_clioriginate", "res_timing_timerfd",
]  # fmt: skip
SNOOP_MODULES = [
    "app_audiosocket", "app_chanspy", "app_exec", "app_originate", "func_md5", "func_module",
    "res_audiosocket",
]  # fmt: skip
CALL_TAKER = """
[call-taker]
exten => s,1,Answer()
 same => n,Playback({greeting})
 same => n,Log(NOTICE,greeted)
 same => n,Playback({speech})
"""


def sound(language, name="demo-congrats"):
    return prompt_file(language, name).with_suffix("")


def dialling(port):
    return DIALPLAN.replace(":9092", f":{port}")


class Asterisk(Process):
    """With no channel driver but Local, so it listens on no port."""

    def __init__(self, folder, dialplan, without=()):
        prefix, self._folder = Path(program("asterisk")).parent.parent, folder
        [modules] = [*prefix.glob("lib*/asterisk/modules"), *prefix.glob("lib/*/asterisk/modules")]
        [documents] = [
            *prefix.glob("share/asterisk/documentation"),
            *prefix.parent.glob("var/lib/asterisk/documentation"),
        ]
        folders = dict.fromkeys(("etc", "varlib", "db", "key", "spool", "run", "log"), folder)
        folders |= {"mod": modules, "data": documents.parent}
        wanted = [name for name in SITE_MODULES + SNOOP_MODULES if name not in without]
        files = {
            "asterisk": "[directories]\n"
            + "".join(f"ast{name}dir={path}\n" for name, path in folders.items())
            + "[options]\nsystemname=pbx-north\nverbose=3\n",
            "modules": "[modules]\nautoload=no\n" + "".join(f"load={m}.so\n" for m in wanted),
            "logger": "[logfiles]\nfull=notice,warning,error,verbose\n",
            "queues": "[call-takers]\nmember=Local/s@call-taker/n\n",
            "stasis": "",
            "extensions": dialplan
            + CALL_TAKER.format(greeting=sound("fr", "auth-thankyou"), speech=sound("fr")),
        }
        for name, text in files.items():
            (folder / f"{name}.conf").write_text(text)
        self._command = [program("asterisk"), "-C", folder / "asterisk.conf"]
        (folder / "hosts").write_text(HOSTS)
        with_own_hosts = 'mount --bind "$0" /etc/hosts && exec "$@" -f -q >/dev/null'
        super().__init__(
            program("unshare"), "--map-root-user", "--mount",
            "sh", "-c", with_own_hosts, folder / "hosts", *self._command,
        )  # fmt: skip

    @property
    def log(self):
        return (self._folder / "full").read_text()

    def run(self, line):
        done = subprocess.run([*self._command, "-rx", line], capture_output=True, timeout=20)
        return done.stdout.decode()

    def call(self):
        eventually(lambda: "fully booted" in self.run("core waitfullybooted"))
        self.run(f"channel originate Local/911@emergency/n application Playback {sound('ru')}")

    def assert_calls_go_on(self, count=1):
        eventually(lambda: len(re.findall(r"NOTICE\[.*greeted", self.log)) == count, 10)
        channels = self.run("core show channels concise")
        assert len(re.findall(r"911@emergency.*;2!.*!Queue!", channels)) == count


def test_the_bridge_hears_the_caller_alone_and_the_snoop_ends_with_the_call(server, tmp_path):
    with (
        Receiver() as webhook,
        Bridge(server.address, webhook.url) as bridge,
        Asterisk(tmp_path, dialling(bridge.started["audiosocket"].split(":")[1])) as pbx,
    ):
        pbx.call()
        [call_id] = eventually(lambda: re.findall(r'"CALL_UUID=([-\w]+)"', pbx.log))
        assert webhook.about(call_id)[0]["language"] == "ru"
        pbx.assert_calls_go_on()
        [caller] = re.findall(r"^Local/911@\S+?;1", pbx.run("core show channels concise"), re.M)
        pbx.run(f"channel request hangup {caller}")
        eventually(lambda: not pbx.run("core show channels concise").strip())
        eventually(lambda: bridge.metric("langid_bridge_connections") == 0)
        webhook.shutdown()


@contextmanager
def deaf_bridge():
    """The kernel accepts its connections, and nothing reads them."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield dialling(listener.getsockname()[1])


@pytest.mark.parametrize("missing", [*([name] for name in SNOOP_MODULES), SNOOP_MODULES], ids=str)
def test_a_missing_module_leaves_the_call_alone(tmp_path, missing):
    with deaf_bridge() as dialplan, Asterisk(tmp_path, dialplan, missing) as pbx:
        pbx.call()
        pbx.assert_calls_go_on()


@pytest.mark.parametrize("module", ["app_exec", "app_originate"])
def test_so_does_one_that_is_unloaded_later(tmp_path, module):
    with deaf_bridge() as dialplan, Asterisk(tmp_path, dialplan) as pbx:
        eventually(lambda: "Unloaded" in pbx.run(f"module unload {module}.so"))
        pbx.call()
        pbx.assert_calls_go_on()


def test_so_does_a_missing_snoop_context(tmp_path):
    with deaf_bridge() as dialplan, Asterisk(tmp_path, dialplan.split("[langid-snoop]")[0]) as pbx:
        pbx.call()
        pbx.assert_calls_go_on()


def test_so_does_a_bridge_that_reads_nothing(tmp_path):
    with deaf_bridge() as dialplan, Asterisk(tmp_path, dialplan) as pbx:
        pbx.call()
        eventually(lambda: "Attaching spy channel" in pbx.log)
        pbx.assert_calls_go_on()


def test_so_does_a_bridge_that_is_down(tmp_path):
    with Asterisk(tmp_path, dialling(free_port())) as pbx:
        for _ in range(30):
            pbx.call()
        eventually(lambda: pbx.log.count("Connection refused") == 30)
        pbx.assert_calls_go_on(30)
        # Asterisk logs this as it closes the socket for the second time.
        assert "Failed to connect to AudioSocket service" not in pbx.log


def test_without_the_callers_id_no_other_channel_is_heard(tmp_path):
    with deaf_bridge() as dialplan, Asterisk(tmp_path, dialplan.replace("v(CALLER", "v(X")) as pbx:
        pbx.call()
        pbx.assert_calls_go_on()
        assert 'Hangup("Local/s@langid-snoop' in pbx.log and "Spying" not in pbx.log
