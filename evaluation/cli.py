"""The `langid-eval` command. Each subcommand imports what it needs when it runs."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from langid.commands import (
    CHECK_FAILED,
    add_command,
    add_judging,
    add_model,
    add_server,
    count,
    endpoint_of,
    names,
    needing,
    printable,
    run_command,
    share,
)
from langid.errors import InputError

_LINES = ("g711", "gsm", "amr", "loss10", "noise15", "noise5", "slow", "fast")


def _report(args: Namespace) -> int:
    """Measure accuracy by accent and gender, and write report.html, report.json and calls.csv."""
    with needing("eval"):
        from evaluation.report.build import Plan, make_report
        from evaluation.report.files import REPORT_FILES
        from evaluation.report.gate import finding, read_gate
        from evaluation.systems import Deployment, LocalModel, SystemUnderTest
    from langid.model.folder import find_folder, identity_of, read_spec

    if args.server and args.cross_fit:
        raise InputError("a server has one calibration, so --cross-fit cannot go with --server")
    plan = Plan(
        args.manifests, args.out, args.line, args.profile, args.candidates,
        [name.lower() for name in args.by], args.base_rate, args.conditions, args.seed,
        args.gate and read_gate(args.gate),
    )  # fmt: skip
    # Before the model, which can take minutes to fetch.
    REPORT_FILES.check_directory(plan.out, plan.manifests)
    system: SystemUnderTest = (
        LocalModel.cross_fitted(args.model) if args.cross_fit else LocalModel(args.model)
    )
    if args.server:
        system = Deployment.at(endpoint_of(args))
    model_info, folder = system.model_info(), find_folder(args.model)
    if model_info.identity == identity_of(folder):
        model_info = model_info._replace(spec=read_spec(folder))
    report = make_report(plan, system, model_info)
    checks = report.gate.checks if report.gate else []
    missed = [f"Missed {c.name} = {c.limit}: {finding(c)}" for c in checks if not c.passed]
    verdict = report.verdict
    for line in (verdict.headline, *missed, *verdict.points, *report.warnings):
        print(printable(line))
    print(f"The report is {args.out / 'report.html'}")
    return CHECK_FAILED if missed else 0


def _compare(args: Namespace) -> int:
    """Show two reports side by side, with paired intervals."""
    with needing("eval"):
        from evaluation.report.compare import compare, in_words, objections
    from msgspec import to_builtins

    comparison = compare(args.first, args.second)
    print(json.dumps(to_builtins(comparison)) if args.json else in_words(comparison))
    return _gated(objections(comparison, args.max_loss) if args.max_loss else [])


def _feedback(args: Namespace) -> int:
    """Turn the servers' logs into real error rates, a proposed profile and a canary's verdict."""
    with needing("eval"):
        from evaluation.feedback.build import Plan, make_feedback
        from evaluation.feedback.canary import objections
        from evaluation.feedback.files import PAGE, PROFILE
        from evaluation.feedback.words import in_words

    if args.max_loss and not args.canary:
        raise InputError("--max-loss needs --canary, to say which of the two is on trial")
    plan = Plan(args.logs, args.out, args.model, args.profile, args.baseline, args.canary)
    feedback = make_feedback(plan)
    print(in_words(feedback), end="\n\n")
    print(
        printable(f"The tables are in {args.out / PAGE}, and the profile is {args.out / PROFILE}")
    )
    comparison = feedback.comparison
    return _gated(objections(comparison, args.max_loss) if comparison and args.max_loss else [])


def _gated(reasons: list[str]) -> int:
    for reason in reasons:
        print(printable(reason), file=sys.stderr)
    return CHECK_FAILED if reasons else 0


def _add_report(commands: Any) -> None:
    report = add_command(commands, _report)
    report.add_argument("manifests", nargs="+", type=Path, metavar="MANIFEST")
    report.add_argument("--out", type=Path, required=True, metavar="DIR")
    report.add_argument("--line", choices=_LINES, help="simulate a line; default: none")
    add_model(report)
    add_judging(report)
    report.add_argument("--by", type=names, default=[], metavar="COLUMNS", help="more groupings")
    report.add_argument(
        "--gate",
        type=Path,
        metavar="FILE",
        help="exit with 3 unless every limit is met",
    )
    report.add_argument(
        "--base-rate", type=share, default="1/140", metavar="SHARE",
        help="of calls that need an interpreter; default 1/140",
    )  # fmt: skip
    report.add_argument(
        "--conditions", choices=("sample", "all", "none"), default="sample",
        help="the clips that go through each simulated line and scene",
    )  # fmt: skip
    report.add_argument(
        "--cross-fit", action="store_true", help="for clips from the model's calibration manifest"
    )
    report.add_argument("--seed", type=count, default=1, help="for all that is simulated")
    add_server(report, default=None)


def _add_max_loss(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--max-loss", type=share, metavar="SHARE",
        help="gate a release: exit with 3 if B is worse, or could be worse by more than this",
    )  # fmt: skip


def _add_feedback(commands: Any) -> None:
    feedback = add_command(commands, _feedback)
    feedback.add_argument(
        "logs", nargs="+", type=Path, metavar="LOG", help="plain or gzip; - is standard input"
    )
    feedback.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_model(feedback)
    feedback.add_argument(
        "--profile", default="us", metavar="us|flat|FILE", help="the one that the site uses now"
    )
    feedback.add_argument("--canary", metavar="NAME", help="B: a model or profile, as logged")
    feedback.add_argument("--baseline", metavar="NAME", help="A; needed if the logs have over two")
    _add_max_loss(feedback)


def main() -> None:
    parser = ArgumentParser(prog="langid-eval", description="Tests a model on unfamiliar speech.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_report(commands)

    compare = add_command(commands, _compare)
    compare.add_argument("first", type=Path, metavar="A", help="a report's folder")
    compare.add_argument("second", type=Path, metavar="B")
    compare.add_argument("--json", action="store_true")
    _add_max_loss(compare)
    _add_feedback(commands)
    run_command(parser)
