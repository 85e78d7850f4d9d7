"""Times a whole process, and samples the memory and CPU time of all that it started."""

import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from lanes.process.child import AS_THE_USER, DEVNULL, Child, start

_FIRST_SAMPLE = 0.4
_PAUSE_FACTOR = 30  # sampling takes no more than a thirtieth of one core
_MEGABYTE = 1e6


class Sample(NamedTuple):
    at: float
    megabytes: float  # PSS, in which a shared page counts once; USS on macOS
    cpu_seconds: float  # of the processes that are alive
    own_cpu_seconds: float  # of the first process alone


class Metered(NamedTuple):
    exit_code: int
    output: str
    started_at: float
    seconds: float
    largest_process_megabytes: float
    samples: list[Sample]


def meter(argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> Metered:
    samples: list[Sample] = []
    over = threading.Event()
    # The command is lanes itself, which gives each of its own children a deadline.
    child = Child(argv=argv, env=env, directory=cwd, timeout=None, access=AS_THE_USER)
    with tempfile.TemporaryFile() as output:
        started_at, began = time.time(), time.perf_counter()
        process = start(child, stdin=DEVNULL, stdout=output, stderr=output)
        sampler = threading.Thread(target=_sample, args=(psutil.Process(process.pid), samples, over))
        try:
            sampler.start()
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            over.set()
            if process.returncode is None:
                process.send_signal(signal.SIGINT)
                process.wait()
        sampler.join()
        output.seek(0)
        text = output.read().decode(errors="replace")
    largest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / _MEGABYTE
    return Metered(process.returncode, text, started_at, seconds, largest, samples)


def _sample(first: psutil.Process, samples: list[Sample], over: threading.Event) -> None:
    pause = _FIRST_SAMPLE
    while not over.wait(pause):
        began, memory, cpu = time.thread_time(), 0, 0.0
        with suppress(psutil.Error):
            at, own_cpu = time.time(), sum(first.cpu_times()[:2])
            for process in (first, *first.children(recursive=True)):
                with suppress(psutil.Error):
                    cpu += sum(process.cpu_times()[:2])
                    usage = process.memory_full_info()
                    memory += getattr(usage, "pss", usage.uss)
            samples.append(Sample(at, memory / _MEGABYTE, cpu, own_cpu))
        pause = max(_FIRST_SAMPLE, _PAUSE_FACTOR * (time.thread_time() - began))
