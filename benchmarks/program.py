"""Talks to one side's program, which answers cases on its standard input as harness/harness.hpp describes."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from statistics import geometric_mean, median

from workloads import Case

CASE_TIMEOUT = 120  # Seconds.

Result = dict[str, float | str]


class Program:
    """Starts when it is first asked. Between answers it is stopped, so that its idle threads slow no other side."""

    def __init__(self, command: list[str], env: dict[str, str]):
        self.command, self.env = command, env
        self.version = ""
        # Why it cannot run at all, once that is known.
        self.missing = ""
        self._has_answered = False
        self._process: subprocess.Popen[str] | None = None

    def ask(self, case: Case) -> Result:
        """Empty if the program lacks the workload. One that dies loses this case, and is started again for the next."""
        if not self._process and not self.missing:
            self._start()
        if self.missing:
            return {}
        words = self._exchange(case)
        if not words:
            status, complaints = self.close()
            print(complaints[-4000:], file=sys.stderr)
            reason = f"ended with status {status}: {complaints.rpartition(chr(10))[2]}"
            if status <= 0 or self._has_answered:
                return {"failure": reason}
            self.missing = reason
            return {}
        self._has_answered = True
        if words[0] == "timed":
            return {"nanoseconds": float(words[1]), "error": float(words[2])}
        return {"failure": " ".join(words[1:])} if words[0] == "failed" else {}

    def close(self) -> tuple[int, str]:
        """Gives the exit status, and what the program wrote to its standard error."""
        process, self._process = self._process, None
        if not process:
            return 0, ""
        process.send_signal(signal.SIGCONT)
        process.communicate()
        with self._log:
            self._log.seek(0)
            return process.returncode, self._log.read().strip()

    def _start(self) -> None:
        self._log = tempfile.TemporaryFile("w+", errors="replace")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        try:
            self._process = subprocess.Popen(self.command, text=True, env=self.env, **pipes)
        except OSError as error:
            self.missing = str(error)

    def _exchange(self, case: Case) -> list[str]:
        """The words of the answer, or none if the program died or hung."""
        process = self._process
        assert process and process.stdin and process.stdout
        watchdog = threading.Timer(CASE_TIMEOUT, process.kill)
        watchdog.start()
        try:
            process.send_signal(signal.SIGCONT)
            os.write(process.stdin.fileno(), f"{case.to_line()}\n".encode())
            for line in process.stdout:
                kind, _, rest = line.strip().partition(" ")
                if kind == "version":
                    self.version = rest
                if kind == "result":
                    # One that only compiles runs beside others, which may wait for a lock of their shared cache.
                    if case.seconds > 0:
                        process.send_signal(signal.SIGSTOP)
                    return rest.split()
        except BrokenPipeError:
            pass
        finally:
            watchdog.cancel()
        return []


def take_turns(programs: list[Program], case: Case, turns: int) -> list[Result]:
    """Each program's failure, or else its time. That is its median share of a round's, so drift treats all alike."""
    case = replace(case, turns=turns)
    results = [program.ask(case) for program in programs]
    times = {k: [float(result["nanoseconds"])] for k, result in enumerate(results) if "nanoseconds" in result}
    for _ in range(turns - 1):
        for k in list(times):
            results[k] = programs[k].ask(case)
            if "nanoseconds" in results[k]:
                times[k].append(float(results[k]["nanoseconds"]))
            else:
                del times[k]
    rounds = [geometric_mean(each) for each in zip(*times.values())]
    for k, own in times.items():
        results[k]["nanoseconds"] = median(rounds) * median(time / whole for time, whole in zip(own, rounds))
    return results
