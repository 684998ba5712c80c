"""The ``saltclass`` command."""

import signal
import sys


def main() -> int:
    from ._native import run_command

    # Python's handler would run only once the command has finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)
