"""What the three commands share. It imports nothing slow, so that --help is quick."""

import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langid.errors import LangidError

if TYPE_CHECKING:
    from langid.v1.endpoint import Endpoint

Command = Callable[[Namespace], int | None]
RELEASE = version("dispatch-langid")
CHECK_FAILED = 3
DEFAULT_SERVER = "127.0.0.1:50051"


def add_command(commands: Any, command: Command) -> ArgumentParser:
    """The function's name and docstring name and describe it."""
    name, about = command.__name__.strip("_"), command.__doc__
    parser: ArgumentParser = commands.add_parser(name, help=about, description=about)
    parser.set_defaults(command=command)
    return parser


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def positive(text: str) -> float:
    if not 0 < float(text) < 1e9:
        raise ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def share(text: str) -> float:
    above, _, below = text.partition("/")
    if not 0 < (value := positive(above) / positive(below or "1")) < 1:
        raise ArgumentTypeError(f"{text!r} is not between 0 and 1")
    return value


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def default_model() -> str:
    return os.environ.get("LANGID_MODEL") or "default"


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default=default_model(),
        metavar="NAME|DIR",
        help="default, fast or a model folder",
    )


def add_judging(parser: ArgumentParser, profile: str = "us") -> None:
    parser.add_argument(
        "--candidates", type=names, default=[], metavar="en,es", help="default: every language"
    )
    add_profile(parser, profile)


def add_profile(parser: ArgumentParser, profile: str = "us") -> None:
    choices = "us|flat|FILE" if profile else "NAME"
    parser.add_argument(
        "--profile", default=profile, metavar=choices, help="the site's prior and thresholds"
    )


def add_server(parser: ArgumentParser, default: str | None = DEFAULT_SERVER) -> None:
    parser.add_argument("--server", default=default, metavar="HOST:PORT")
    parser.add_argument("--server-ca", type=Path, metavar="PEM", help="use TLS, trusting this")
    parser.add_argument("--client-cert", type=Path, metavar="PEM", help="for mutual TLS")
    parser.add_argument("--client-key", type=Path, metavar="PEM", help="for mutual TLS")


def endpoint_of(args: Namespace, address: str = "") -> Endpoint:
    from langid.v1.endpoint import Endpoint

    return Endpoint(address or args.server, args.server_ca, args.client_cert, args.client_key)


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise LangidError(
            f"this needs the {extra} extra ({error.name} is missing): "
            f"pip install 'dispatch-langid[{extra}]'"
        ) from error


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def run_command(parser: ArgumentParser) -> None:
    # Calls are the unit of parallelism, and idle BLAS threads spin on the cores that they need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser.add_argument("--version", action="version", version=f"%(prog)s {RELEASE}")
    try:
        args = parser.parse_args()
        sys.exit(args.command(args))
    except BrokenPipeError:
        os._exit(141)
    except (LangidError, OSError) as error:
        sys.exit(f"{parser.prog}: {printable(str(error))}")
    except KeyboardInterrupt:
        sys.exit(130)
