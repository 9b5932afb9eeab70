"""python -m experiments: the measurements in the model card. They need the project's corpus."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from langid.commands import add_command, add_model, needing, run_command


def _scorecard(args: Namespace) -> None:
    """Print the model card's table, on a corpus with languages.csv, wild.csv and accents.csv."""
    with needing("eval"):
        from experiments.scorecard import scorecard
    print(scorecard(args.model, args.corpus))


def _dialogues(args: Namespace) -> None:
    """Print the model card's table of simulated calls."""
    with needing("eval"):
        from experiments.dialogues import dialogue_table
    print(dialogue_table(args.model, args.corpus))


def _evidence(args: Namespace) -> None:
    """Run the model card's experiments. Run it again to resume."""
    with needing("eval,train"):
        from experiments.evidence import run_experiments
    print(run_experiments(args.corpus, args.out, args.cache, args.only))


if __name__ == "__main__":
    parser = ArgumentParser(prog="python -m experiments")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for table in (add_command(commands, _scorecard), add_command(commands, _dialogues)):
        table.add_argument("corpus", type=Path, metavar="CORPUS")
        add_model(table)

    evidence = add_command(commands, _evidence)
    evidence.add_argument("corpus", type=Path, metavar="CORPUS")
    evidence.add_argument("--out", type=Path, required=True, metavar="DIR")
    evidence.add_argument("--cache", type=Path, default="runs/cache", metavar="DIR")
    evidence.add_argument(
        "--only", choices=("votes", "rare", "speed", "hours", "slim", "adapt", "site")
    )
    run_command(parser)
