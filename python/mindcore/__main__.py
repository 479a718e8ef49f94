"""`python -m mindcore`."""

from __future__ import annotations

import argparse
import sys

from mindcore.commands import check, port, run

COMMANDS = {"check": check, "port": port, "run": run}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m mindcore")
    choices = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        summary = command.__doc__
        command.add_arguments(choices.add_parser(name, help=summary, description=summary))
    arguments = parser.parse_args()
    status: int = COMMANDS[arguments.command].run(arguments)
    return status


if __name__ == "__main__":
    sys.exit(main())
