"""Runs a test's own Python in each process of `lanes`, for what no input can bring about."""

from textwrap import dedent


def injecting(project, code):
    """Returns the variables under which `code` runs first in every Python process."""
    folder = project.root / "injected"
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(dedent(code))
    return {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
