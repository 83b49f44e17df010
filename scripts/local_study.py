#!/usr/bin/env python3
"""Run a study in several processes on this machine, which meet on the loopback interface.

    python scripts/local_study.py 2 examples/study.toml --out results

Where there are GPUs, process k takes GPU k.
"""

import argparse
import signal
import socket
import subprocess
import sys
import time

GRACE_SECONDS = 10


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("processes", type=int)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="those of jaxrank1 study")
    options = parser.parse_args()
    if options.processes < 1:
        parser.error("there must be at least one process")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [sys.executable, "-m", "jaxrank1", "study", *options.arguments, "--distributed"]
    command += [f"--coordinator-address=127.0.0.1:{port}", f"--num-processes={options.processes}"]

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    processes: list[subprocess.Popen[bytes]] = []
    try:
        for k in range(options.processes):
            own = [f"--process-id={k}", f"--local-device-ids={k}"]
            processes.append(subprocess.Popen(command + own))
        return supervise(processes)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def supervise(processes: list[subprocess.Popen[bytes]]) -> int:
    """The first failure's exit status. After it, the others get a moment to end by themselves."""
    status, deadline = 0, float("inf")
    while time.monotonic() < deadline:
        try:
            time.sleep(0.05)
            codes = [process.poll() for process in processes]
        except KeyboardInterrupt:  # The terminal has sent it to every process.
            codes = [-signal.SIGINT, None]
        if not status and (code := next(filter(None, codes), 0)):
            status, deadline = code if code > 0 else 128 - code, time.monotonic() + GRACE_SECONDS
        if None not in codes:
            break
    return status


if __name__ == "__main__":
    sys.exit(main())
