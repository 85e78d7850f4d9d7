import re
import subprocess

import pytest

from tests.project import GIT


def needs_git(major, minor):
    found = subprocess.run([GIT, "version"], capture_output=True, text=True).stdout
    is_older = tuple(map(int, re.findall(r"\d+", found)[:2])) < (major, minor)
    return pytest.mark.skipif(is_older, reason=f"needs git {major}.{minor}")
