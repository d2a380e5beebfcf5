"""Run a command, then print its exit code, output, times and peak memory as JSON.

    python -S launch.py DATA MODEL COMMAND...

A child's peak memory starts from its parent's, so this small process stands between the benchmark
and what it measures. If DATA is not empty, "solve" is the time from the last moment that the
command had DATA open to the first that it had MODEL open: LIBLINEAR does not time itself.
"""

import json
import os
import sys
import tempfile
import time


def open_files(pid: int) -> list[str]:
    try:
        return [os.readlink(entry) for entry in os.scandir(f"/proc/{pid}/fd")]
    except OSError:  # A file was closed meanwhile.
        return []


def time_between(pid: int, data: str, model: str) -> float:
    loaded = time.perf_counter()
    while not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        files = open_files(pid)
        if model in files:
            break
        if data in files:
            loaded = time.perf_counter()
        time.sleep(0.0005)
    return time.perf_counter() - loaded


def main() -> None:
    data, model, *command = sys.argv[1:]
    # Overrides of the BLAS kernel or of its threads would slow the Python peers.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS_", "OMP_"))}
    with tempfile.TemporaryFile("w+") as output:
        redirect = [(os.POSIX_SPAWN_DUP2, output.fileno(), 1)]
        start = time.perf_counter()
        pid = os.posix_spawnp(command[0], command, environment, file_actions=redirect)
        solve = time_between(pid, data, model) if data else float("nan")
        _, status, usage = os.wait4(pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        ended = {"code": os.waitstatus_to_exitcode(status), "output": output.read()}
    json.dump(
        ended | {"seconds": seconds, "solve": solve, "mib": usage.ru_maxrss / 1024}, sys.stdout
    )


if __name__ == "__main__":
    main()
