"""The `treering` command, without the safeguard that its first argument names, if any."""

import os
import sys
import threading

from treering.cli.main import main


def _end_with_the_run():
    """Its input ends when the run does, even by SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_run, daemon=True).start()
    if without := sys.argv.pop(1):
        from tests.chaos.safeguards import SAFEGUARDS

        SAFEGUARDS[without].in_code()
    main()
