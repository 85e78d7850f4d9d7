"""The system's Chromium, cut off from the network."""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
IN_BROWSER = [pytest.mark.browser, pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")]
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]


def report(project, *args):
    """Writes the report, and returns its address."""
    return (project.path / project.lanes("report", *args).stdout.strip()).as_uri()


def _seal():
    """Only root gets the namespace: anyone else would be root inside it, and lose Chromium's sandbox."""
    seal = ["unshare", "--net"]
    works = os.getuid() == 0 and shutil.which("unshare") and subprocess.run([*seal, "true"]).returncode == 0
    return seal if works else []


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        launcher = Path(home, "chromium")
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*_seal(), CHROMIUM])} "$@"\n')
        launcher.chmod(0o700)
        browser = playwright.chromium.launch(
            executable_path=launcher,
            args=_OFFLINE,
            chromium_sandbox=os.getuid() != 0,
            env={"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"},
        )
        try:
            yield browser
        finally:
            browser.close()
