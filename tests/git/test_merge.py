import random

import pytest

from lanes.git.command import Git
from lanes.git.merge import merge_trees
from lanes.git.objects import Objects
from tests.project import Project

NAMES = ("a", "a.b", "a-b", "a0", "é")


def make_tree(git, files, blobs):
    index = {"GIT_INDEX_FILE": str(git.directory / ".git/scratch-index")}
    git("read-tree", "--empty", env=index)
    lines = "".join(f"{mode} {blobs[blob]}\t{path}\n" for path, (mode, blob) in files.items())
    git("update-index", "--add", "--replace", "--index-info", stdin=lines.encode(), env=index)
    return git("write-tree", env=index)


def edited(dice, files, edits):
    files = dict(files)
    for _ in range(edits):
        if files and dice.random() < 0.4:
            del files[dice.choice(sorted(files))]
        else:
            path = "/".join(dice.choices(NAMES, k=dice.randint(1, 3)))
            files[path] = dice.choice(("100644", "100755", "120000")), dice.randrange(50)
    return files


@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
def test_merges_and_differences_agree_with_gits_own(tmp_path, hashing):
    project = Project(tmp_path, init_args=(f"--object-format={hashing}",))
    git, objects, dice = Git(project.path), Objects(project.path / ".git"), random.Random(hashing)
    blobs = [objects.write(b"blob", b"%d\n" % number, like=git("rev-parse", "HEAD")) for number in range(50)]
    clean = 0
    for _ in range(60):
        files = edited(dice, {}, 14)
        base, ours, theirs = (
            make_tree(git, each, blobs) for each in (files, edited(dice, files, 3), edited(dice, files, 3))
        )
        root = objects.commit(base, (), "base\n", "A <a@example.invalid>")
        sides = [objects.commit(tree, (root,), "side\n", "A <a@example.invalid>") for tree in (ours, theirs)]
        expected, merged = (
            git.ask("merge-tree", "--write-tree", *sides),
            merge_trees(git, objects, base, ours, theirs),
        )
        assert (None if merged.conflicts else merged.tree) == expected
        clean += expected is not None
        differing = git("diff-tree", "-r", "--name-only", base, ours).splitlines()
        assert sorted(change.path for change in objects.changes(base, ours)) == sorted(differing)
    objects.close()
    assert 20 < clean < 60
    project.git("fsck", "--strict")
