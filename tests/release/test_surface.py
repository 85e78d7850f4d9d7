"""The surface of release 0.1 may only grow."""

from pathlib import Path

from tests.release import surface

STORED = Path(__file__).parent / "v0_1/surface.txt"


def test_nothing_that_release_0_1_offered_is_gone(tmp_path):
    lost = surface.lost(STORED.read_text().splitlines(), surface.collect(tmp_path))
    assert not lost, "\n".join(["Users of release 0.1 may rely on these:", *lost])
