"""The surface of each release may only grow."""

from pathlib import Path

from tests.release import surface


def test_nothing_that_a_release_offered_is_gone(tmp_path):
    now = surface.collect(tmp_path)
    for release in ("v0_1", "v0_2"):
        lost = surface.lost((Path(__file__).parent / release / "surface.txt").read_text().splitlines(), now)
        assert not lost, "\n".join([f"Users of {release} may rely on these:", *lost])
