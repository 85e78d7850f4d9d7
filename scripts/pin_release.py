"""Records what a release stores and offers, for tests/release to hold later releases to.

Usage: python scripts/pin_release.py PATH_TO_LANES_BIN OUT_DIR
"""

import json
import os
import sys
import tempfile
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]


def pin(out: Path, scratch: Path) -> None:
    # It goes last, so that `lanes` is the release's and not this checkout's.
    sys.path.append(str(TOP))
    from tests.project import Project
    from tests.release import storage, story, surface

    project = Project(scratch / "state")
    story.play(project)
    said = json.dumps(story.answers(project), indent=1, ensure_ascii=False)
    (out / "answers.json").write_text(storage.hide_paths(project, said) + "\n")
    storage.store(project, out)
    (out / "surface.txt").write_text("".join(f"{fact}\n" for fact in sorted(surface.collect(scratch))))


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    programs, out = Path(sys.argv[1]).resolve().parent, Path(sys.argv[2])
    if Path(sys.executable).parent.resolve() != programs:
        # The tests' modules run and import the `lanes` of their own interpreter.
        os.execv(programs / "python", [str(programs / "python"), __file__, *sys.argv[1:]])
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        pin(out, Path(scratch).resolve())
    for path in out.iterdir():
        if any(place in path.read_text() for place in (scratch, sys.prefix, str(TOP))):
            sys.exit(f"{path} holds a path of this machine.")


if __name__ == "__main__":
    main()
