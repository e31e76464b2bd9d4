"""Starts every command in the README and the docs, with its real data and models.

python -m benchmarks.doc_commands [--only TEXT ...]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.doc_commands import pages, starting


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="+", default=[""], help="the commands that hold one of these, or whose page does"
    )
    arguments = parser.parse_args()
    commands = [one for one in pages.commands() if any(text in str(one) for text in arguments.only)]
    failed = 0
    with tempfile.TemporaryDirectory() as folder, starting.set_up(Path(folder), shrunk=False) as server:
        for command in commands:
            began = time.process_time()
            failure = starting.failure(command, server)
            failed += failure is not None
            outcome = f"FAILS, with {failure}" if failure else f"starts, in {time.process_time() - began:.1f} s of CPU"
            print(f"{command}\n    {outcome}", flush=True)
    print(f"{len(commands) - failed} of {len(commands)} commands start.")
    return int(failed > 0 or not commands)


if __name__ == "__main__":
    sys.exit(main())
