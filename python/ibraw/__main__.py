"""The `ibraw` command, for the script that pip installs and for `python -m ibraw`."""

import os
import signal
import sys
import sysconfig

from ._native import run_command


def main(program: str | None = None) -> int:
    # Python's handler only sets a flag, which the command would never look at.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    program = program or os.path.abspath(sys.argv[0])
    return run_command(["ibraw", *sys.argv[1:]], program)


if __name__ == "__main__":
    sys.exit(main(os.path.join(sysconfig.get_path("scripts"), "ibraw")))
