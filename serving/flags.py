"""Flags that can also be set as LANGID_ variables, checked the same way."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any

import configargparse

from langid.commands import names, positive

_SWITCHES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_MAX_TOP = 500
_LONGEST_SECONDS = 1e6


def address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise ArgumentTypeError(f"{text!r} is not HOST:PORT")
    return host.strip("[]"), int(port)


def networks(text: str) -> list[IPv4Network | IPv6Network]:
    try:
        if found := [ip_network(name.strip()) for name in names(text)]:
            return found
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from error
    raise ArgumentTypeError("give at least one address or network")


def ports(text: str) -> range:
    first, _, last = text.partition("-")
    if not (first.isdecimal() and last.isdecimal() and 0 < int(first) <= int(last) - 3 < 2**16 - 3):
        raise ArgumentTypeError(f"{text!r} is not FIRST-LAST, with at least four ports")
    return range(int(first), int(last) + 1)


def seconds(text: str) -> float:
    if not 0.5 <= positive(text) <= _LONGEST_SECONDS:
        raise ArgumentTypeError(f"{text!r} is not from 0.5 to a million seconds")
    return float(text)


def switch(text: str) -> bool:
    if text.lower() not in _SWITCHES:
        raise ArgumentTypeError(f"{text!r} is not true or false")
    return _SWITCHES[text.lower()]


def within(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return number


CALL_SETTINGS: dict[str, Callable[[str], object]] = {
    "candidates": names,
    "profile": str,
    "keep_listening": switch,
    "max_speech_seconds": seconds,
    "max_wait_seconds": seconds,
    "top": within(1, _MAX_TOP),
    "channel_count": within(1, 2),
    "caller_channel": within(0, 2),
}
"""CallConfig's fields that the bridge takes as text: from a flag, or with a call."""


def add_call_settings(parser: ArgumentParser) -> None:
    """Those that `add_judging` does not add."""
    add = parser.add_argument_group("call settings").add_argument
    add("--keep-listening", action="store_true", help="let no decision end a call")
    for name, default, metavar, about in (
        ("max_speech_seconds", None, "S", "stop after this much speech; default 60"),
        # A caller may be on hold for any length of time.
        ("max_wait_seconds", _LONGEST_SECONDS, "S", "or this much audio without; default never"),
        ("top", None, "N", "the length of the ranking; default 5"),
        ("channel_count", 1, "1|2", "2 for FreeSWITCH's stereo"),
        ("caller_channel", 0, "1|2", "of those two, or of SIPREC's if the sender does not say"),
    ):
        flag = f"--{name.replace('_', '-')}"
        add(flag, type=CALL_SETTINGS[name], default=default, metavar=metavar, help=about)


def add_listening(parser: ArgumentParser, metrics: str) -> None:
    parser.add_argument("--metrics", type=address, default=metrics, metavar="HOST:PORT")
    parser.add_argument("--tls-cert", type=Path, metavar="PEM")
    parser.add_argument("--tls-key", type=Path, metavar="PEM")
    parser.add_argument("--tls-client-ca", type=Path, metavar="PEM", help="require mutual TLS")
    parser.add_argument(
        "--allow-plaintext", action="store_true", help="listen beyond loopback without TLS"
    )
    parser.add_argument(
        "--drain-seconds", type=seconds, default=25, metavar="S", help="after SIGTERM; default 25"
    )


class CommandParser(configargparse.ArgumentParser):  # type: ignore[misc]
    """--max-calls is also read from LANGID_MAX_CALLS, and so on."""

    def __init__(self, **options: Any) -> None:
        super().__init__(auto_env_var_prefix="LANGID_", **options)

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        # Compose passes an unset variable as empty, and a Kubernetes secret can end in a newline.
        variables = {name: text.strip() for name, text in os.environ.items() if text.strip()}
        return super().parse_known_args(*arguments, **options, env_vars=variables)
