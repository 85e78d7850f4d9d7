"""Ctrl-C at the moments where Python would print a traceback."""

import pytest

from tests.injection import injecting

_ON_IMPORT = """
import os, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def press():
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(60)
def press_and_fail():
    try:
        press()
    except KeyboardInterrupt:
        raise ImportError("as an extension module does") from None
class PressWhenFreed:
    __del__ = staticmethod(press)
def press_in_a_finalizer():
    PressWhenFreed()
    time.sleep(60)
def press_at_exit():
    import atexit
    atexit.register(press)
class Finder:
    def find_spec(name, *_):
        if name == {module!r}:
            {action}()
sys.meta_path.insert(0, Finder)
"""


@pytest.mark.parametrize(
    ("module", "action"),
    [
        ("click", "press"),
        ("click", "press_at_exit"),
        ("lanes.cli.run", "press_and_fail"),
        ("lanes.cli.dry_run", "press_and_fail"),
        ("lanes.cli.dry_run", "press_in_a_finalizer"),
    ],
)
def test_it_exits_130_and_says_nothing(project, module, action):
    project.agent("true")
    env = injecting(project, _ON_IMPORT.format(module=module, action=action))
    assert project.lanes("run", "--dry-run", env=env, code=130).stderr.strip() == ""
