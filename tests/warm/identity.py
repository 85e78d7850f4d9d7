"""Makes a fork look like a process that was started anew, to itself and in /proc."""

import ctypes
import os
import runpy
import sys

from tests.warm import PRELUDE


def become(argv, folder, env):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.orig_argv, sys.argv[1:] = argv, argv[3:]
    with open("/proc/self/stat") as stat:  # It says where the kernel reads the arguments and the variables.
        bounds = [int(field) for field in stat.read().rpartition(")")[2].split()[45:49]]
    for words, (start, end) in ((argv, bounds[:2]), (map("=".join, env.items()), bounds[2:])):
        shown = b"\0".join(map(os.fsencode, words))[: end - start - 1]
        ctypes.memmove(start, shown.ljust(end - start, b"\0"), end - start)
    if PRELUDE in env:
        runpy.run_path(f"{env['PYTHONPATH']}/sitecustomize.py")
