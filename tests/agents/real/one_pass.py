"""Runs one sealed pass: `python -m tests.agents.real.one_pass LOG < pass.json > report.json`."""

import os
import signal
import sys
from pathlib import Path

import msgspec

from lanes.agents.passes import AgentPass, run_pass
from lanes.process.cancel import Cancel
from lanes.process.log import CappedLog
from lanes.process.tree import adopt_orphans

if __name__ == "__main__":
    adopt_orphans()
    request = msgspec.json.decode(sys.stdin.read(), type=AgentPass, dec_hook=lambda kind, text: kind(text))
    # The programs are on this process's PATH only.
    request.env["PATH"] = request.env.get("FIRST_ON_PATH", "") + os.environ["PATH"]
    cancel = Cancel()
    signal.signal(signal.SIGTERM, lambda *_: cancel.request())
    with CappedLog(Path(sys.argv[1])) as log:
        sys.stdout.buffer.write(msgspec.json.encode(run_pass(request, log, cancel)))
