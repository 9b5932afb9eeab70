"""The `langid-server` command. Each subcommand imports what it needs when it runs."""

import json
import os
from argparse import ArgumentParser, Namespace
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Any

import uvloop

from langid.commands import (
    DEFAULT_SERVER,
    add_command,
    add_judging,
    add_model,
    add_server,
    count,
    endpoint_of,
    names,
    needing,
    positive,
    printable,
    run_command,
)
from langid.errors import InputError
from serving.flags import (
    CALL_SETTINGS,
    CommandParser,
    add_call_settings,
    add_listening,
    address,
    networks,
    ports,
    seconds,
    within,
)

if TYPE_CHECKING:
    from serving.listening import Security


def _security(args: Namespace) -> Security:
    from serving.listening import Security

    return Security(args.tls_cert, args.tls_key, args.tls_client_ca, args.allow_plaintext)


def _run(args: Namespace) -> None:
    """Serve calls over gRPC."""
    from loky import cpu_count

    from langid.loading import load_model
    from serving.listening import Address
    from serving.logs import logging_to_stderr
    from serving.server.lifecycle import serve
    from serving.server.limits import MAX_CALLS, Limits
    from serving.server.requests import read_profiles

    security, listen = _security(args), Address(*args.listen)
    security.check(listen)
    model = load_model(args.model)
    profiles = read_profiles(args.profile, args.profile_folder, model.spec.languages)
    limits = Limits(
        args.workers or cpu_count(), min(args.max_calls or MAX_CALLS, MAX_CALLS),
        args.backlog_seconds, args.idle_seconds, args.stream_seconds, args.vote_seconds,
        args.drain_seconds, args.connection_age_seconds, args.max_message_mib * 2**20,
    )  # fmt: skip
    metrics, probes = Address(*args.metrics), args.health and Address(*args.health)
    with logging_to_stderr():
        uvloop.run(serve(model, profiles, limits, security, listen, metrics, probes))


def _call(args: Namespace) -> None:
    """Play a recording to a server as a live call, and show each result as it comes."""
    from langid.v1.langid_pb2 import CallConfig
    from langid.v1.messages import from_message
    from serving.clients.playback import play_file

    async def show() -> None:
        config = CallConfig(
            candidates=args.candidates, profile=args.profile, keep_listening=args.keep_listening
        )
        file = Path(args.file)
        async for message in play_file(endpoint_of(args), config, file, args.channel, args.speed):
            result = from_message(message)
            kind = "final" if result.is_final else f"vote {result.votes}" if result.votes else ""
            line = printable(f"{result.audio_seconds:6.1f} s  {kind:7} {result.in_words(3)}")
            if args.json:
                line = json.dumps(
                    {"file": args.file, **result.as_json(), "is_final": result.is_final}
                )
            print(line, flush=True)

    uvloop.run(show())


def _load(args: Namespace) -> int:
    """Send live calls at a set rate, then print latency, refusals and wrong answers."""
    from langid.languages import tag_of
    from langid.v1.langid_pb2 import CallConfig
    from serving.clients.callers import read_callers
    from serving.clients.load import run_load

    if not (args.recordings or args.silent):
        raise InputError("give recordings or a manifest to play, or --silent N")
    config = CallConfig(candidates=args.candidates, profile=args.profile)
    call_count = max(round(args.rate * args.seconds), 1)
    endpoint = endpoint_of(args)
    callers = read_callers(args.recordings, args.scenes, tag_of(args.local_language), call_count)
    figures = uvloop.run(run_load(endpoint, config, callers, args.rate, args.seconds, args.silent))
    lines = []
    for name, value in figures.items():
        if isinstance(value, dict):
            value = "  ".join(f"{key} {number}" for key, number in value.items())
        lines += [f"{name.replace('_', ' '):24}{value}"] if value is not None else []
    print(json.dumps(figures) if args.json else "\n".join(lines))
    return bool(figures["failed"])


def _bridge(args: Namespace) -> None:
    """Take calls from SIPREC, Asterisk, FreeSWITCH or Twilio, and POST decisions to a webhook."""
    with needing("bridge"):
        from serving.bridge.lifecycle import Listeners, run_bridge
        from serving.bridge.siprec.settings import SiprecSettings
        from serving.bridge.webhook import Target
        from serving.bridge.websockets import Secrets
    from serving.listening import Address
    from serving.logs import logging_to_stderr

    secret = os.environ.get
    listeners = Listeners(
        args.audiosocket and Address(*args.audiosocket),
        args.websocket and Address(*args.websocket),
        args.confirm and Address(*args.confirm),
        SiprecSettings(
            args.siprec and Address(*args.siprec),
            args.siprec_tls and Address(*args.siprec_tls),
            args.siprec_allow,
            args.siprec_public_ip and str(args.siprec_public_ip),
            args.rtp_ports,
            args.siprec_quiet_seconds,
            args.caller_channel,
        ),
        Address(*args.metrics),
        _security(args),
        Secrets(
            secret("LANGID_TWILIO_AUTH_TOKEN"),
            secret("LANGID_FREESWITCH_TOKEN"),
            args.public_url,
            secret("LANGID_TWILIO_SHARED_KEYS"),
        ),
        args.max_connections,
        args.drain_seconds,
        args.answer_timeout_seconds,
    )
    endpoints = [endpoint_of(args, server) for server in names(args.server)]
    settings = {name: getattr(args, name) for name in CALL_SETTINGS}
    target, short_lists = Target(args.webhook, secret("LANGID_WEBHOOK_SECRET", "")), None
    if args.short_list_webhook:
        short_lists = Target(args.short_list_webhook, target.secret, "--short-list-webhook")
    with logging_to_stderr():
        uvloop.run(run_bridge(listeners, endpoints, settings, target, short_lists))


def _add_run(commands: Any) -> None:
    run = add_command(commands, _run)
    run.add_argument("--listen", type=address, default=DEFAULT_SERVER, metavar="HOST:PORT")
    run.add_argument(
        "--health", type=address, metavar="HOST:PORT", help="health alone, for probes without TLS"
    )
    run.add_argument("--workers", type=count, metavar="N", help="default: one a core")
    run.add_argument("--max-calls", type=count, metavar="N", help="lowers the limit of 200")
    run.add_argument(
        "--max-message-mib",
        type=within(1, 1_024),
        default=4,
        metavar="N",
        help="the largest message, and so upload; default 4",
    )
    add_model(run)
    run.add_argument("--profile", default="us", metavar="us|flat|FILE", help="the default one")
    run.add_argument("--profile-folder", type=Path, metavar="DIR", help="more, by file name")
    for name, default, about in (
        ("backlog", 5, "refuse new calls while more work than this is queued"),
        ("idle", 30, "end a call that sends nothing for this long"),
        ("stream", 14_400, "the longest call"),
        ("vote", 10, "a vote that runs for longer is hung"),
        ("connection-age", 30, "after this, a client reconnects for its next call"),
    ):
        run.add_argument(
            f"--{name}-seconds", type=seconds, default=default, metavar="S",
            help=f"{about}; default {default}",
        )  # fmt: skip
    add_listening(run, metrics="127.0.0.1:9464")


def _add_siprec(bridge: ArgumentParser) -> None:
    add = bridge.add_argument_group("SIPREC").add_argument
    add("--siprec", type=address, metavar="HOST:PORT", help="SIP on UDP and TCP")
    add("--siprec-tls", type=address, metavar="HOST:PORT", help="SIP on TLS")
    add(
        "--siprec-allow", type=networks, default=[], metavar="IP,NETWORK",
        help="the only senders; needed beyond loopback, unless with mutual TLS",
    )  # fmt: skip
    add(
        "--siprec-public-ip",
        type=ip_address,
        metavar="IP",
        help="as senders reach a bridge behind NAT",
    )
    add(
        "--rtp-ports", type=ports, default="24000-25999", metavar="FIRST-LAST",
        help="four for each session; default %(default)s",
    )  # fmt: skip
    add(
        "--siprec-quiet-seconds", type=seconds, default=30, metavar="S",
        help="ask after a session that sends nothing for this long; default 30",
    )  # fmt: skip


def main() -> None:
    parser = ArgumentParser(
        prog="langid-server",
        description="The gRPC service and its clients.",
        epilog="Every flag is also a variable: --max-calls is LANGID_MAX_CALLS.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND", parser_class=CommandParser)
    _add_run(commands)

    call = add_command(commands, _call)
    call.add_argument("file", metavar="FILE")
    call.add_argument("--channel", type=count, metavar="N", help="the caller's side, from 1")
    call.add_argument("--keep-listening", action="store_true", help="let no decision end the call")
    call.add_argument("--speed", type=positive, default=1, help="times real time; default 1")

    load = add_command(commands, _load)
    load.add_argument("recordings", nargs="*", type=Path, metavar="FILE|MANIFEST")
    load.add_argument("--rate", type=positive, default=2, help="new calls a second; default 2")
    load.add_argument("--seconds", type=seconds, default=30, help="how long; default 30")
    load.add_argument("--silent", type=count, default=0, metavar="N", help="add open, silent calls")
    load.add_argument(
        "--scenes", type=names, default=[], metavar="NAMES",
        help="stage each recording as a call in one of these, such as dialogue,mono-mix",
    )  # fmt: skip
    load.add_argument(
        "--local-language", default="en", metavar="TAG", help="the staged call-taker's; default en"
    )

    bridge = add_command(commands, _bridge)
    _add_siprec(bridge)
    bridge.add_argument("--audiosocket", type=address, metavar="HOST:PORT", help="for Asterisk")
    bridge.add_argument(
        "--websocket", type=address, metavar="HOST:PORT", help="for /twilio and /freeswitch"
    )
    bridge.add_argument("--webhook", required=True, metavar="URL")
    bridge.add_argument(
        "--short-list-webhook", metavar="URL", help="for the ranking of calls that are undecided"
    )
    bridge.add_argument(
        "--confirm", type=address, metavar="HOST:PORT", help="for POST /confirm: what was spoken"
    )
    add_call_settings(bridge)
    bridge.add_argument("--public-url", metavar="wss://HOST", help="as Twilio reaches the bridge")
    bridge.add_argument("--max-connections", type=count, default=200, metavar="N")
    bridge.add_argument(
        "--answer-timeout-seconds",
        type=seconds,
        # A server sends a result for each 10 s of audio, and a backlog can delay it.
        default=25,
        metavar="S",
        help="replay a call whose server sends nothing for this long; default 25",
    )
    add_listening(bridge, metrics="127.0.0.1:9465")

    for client in (call, load, bridge):
        add_server(client)
        add_judging(client, profile="")
    for client in (call, load):
        client.add_argument("--json", action="store_true")
    run_command(parser)
