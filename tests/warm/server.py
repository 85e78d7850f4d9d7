"""Loads `lanes`, and then forks a command for each request of the tests."""

import atexit
import gc
import json
import os
import socket
import sys
from importlib import import_module

from tests.warm import LONGEST_REQUEST
from tests.warm.identity import become
from tests.warm.patterns import SharedPatterns
from tests.warm.spare import Spare

_LOADED = """
    cli.commands cli.run cli.task cli.boards cli.status cli.revert cli.sessions cli.continuation cli.doctor
    cli.clean cli.sync cli.control executors.local.fork_server run.team.sync landing.upstream forge.connect
    forge.gitea forge.github board.formats board.follow_ups actions.verify
    board.formats.speckit cli.plan cli.review cli.accept cli.answer cli.report
"""
_LIBRARIES = "psutil pathspec junitparser dotenv.parser difflib"
_WITH_WORKERS = {"run", "revert", "continue", "doctor", "split"}
_exit_code = None


def main():
    global _exit_code
    atexit.register(_exit_without_teardown)  # It is the first, so it runs last.
    for name in (*_LIBRARIES.split(), *(f"lanes.{name}" for name in _LOADED.split())):
        import_module(name)
    import_module("lanes.board.encoding").decode(b"[run]", "")  # The library loads its models on first use.
    del sys.path[0]
    args, folder, env = _fork_for_each_request()
    if _WITH_WORKERS.intersection(args[:1]) and "--detach" not in args:
        Spare()
    become([sys.executable, "-m", "lanes", *args], folder, env)
    try:
        import_module("lanes.cli.main").main()
    except SystemExit as end:
        _exit_code = end.code
        raise


def _exit_without_teardown():
    """Python would write to every shared page as it freed the modules, which is most of a short command."""
    if isinstance(_exit_code, int):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(_exit_code)


def _fork_for_each_request():
    """Returns only in a fork, which then has the request's streams."""
    patterns = SharedPatterns()
    with socket.socket(fileno=os.dup(0)) as tests:
        while True:
            patterns.learn()
            gc.freeze()
            request, streams, _, _ = socket.recv_fds(tests, LONGEST_REQUEST, 3)
            if not request:
                sys.exit()
            if not (pid := os.fork()):
                break
            for each in streams:
                os.close(each)
            tests.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    for number, each in enumerate(streams):
        os.dup2(each, number)
        os.close(each)
    return json.loads(request)


if __name__ == "__main__":
    main()
