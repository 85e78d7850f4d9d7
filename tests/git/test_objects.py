"""Damaged objects, and names that differ only by case."""

from contextlib import closing

import pytest

from lanes.git.case_twins import added_case_twins
from lanes.git.command import Git
from lanes.git.objects import DamagedObject, Objects
from lanes.git.pruning import require_history
from tests.git.test_merge import make_tree

DAMAGE = {
    "missing": lambda data: None,
    "empty": lambda data: b"",
    "garbage": lambda data: b"garbage",
    "truncated": lambda data: data[:-10],
}


def damage(project, oid, how):
    file = project.path / ".git/objects" / oid[:2] / oid[2:]
    data = DAMAGE[how](file.read_bytes())
    file.unlink()
    if data is not None:
        file.write_bytes(data)


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_object_is_named_and_can_be_written_again(project, how):
    commit, tree, blob = project.git("rev-parse", "HEAD", "HEAD^{tree}", "HEAD:README").split()
    with closing(Objects(project.path / ".git")) as objects:
        content = objects.read(commit)
        for oid in (commit, blob):
            damage(project, oid, how)
            with pytest.raises(DamagedObject, match=oid):
                objects.read(oid)
            assert objects.read(tree)
        project.git("hash-object", "-w", "README")
        objects.write(b"commit", content, like=commit)
        damage(project, commit, how)
        objects.write(b"commit", content, like=commit)
    project.git("fsck", "--strict")


def test_no_work_starts_on_a_commit_whose_parent_gc_took(project):
    git_dir, (tip, tree) = project.path / ".git", project.git("rev-parse", "HEAD", "HEAD^{tree}").split()
    with closing(Objects(git_dir)) as objects:
        queued = objects.commit(tree, (tip,), "Queued\n", "A <a@example.invalid>")
        project.git("gc", "-q", "--prune=now")
        sound, broken = (
            objects.commit(tree, (on,), "Next\n", "A <a@example.invalid>") for on in (tip, queued)
        )
    require_history(git_dir, sound)
    with pytest.raises(DamagedObject):
        require_history(git_dir, broken)


@pytest.mark.parametrize(
    ("old", "new", "twins"),
    [
        ("a", "a A", "A a"),
        ("a", "A", ""),
        ("a A", "a A b", ""),
        ("d/a d/A", "e/a e/A", ""),
        ("d/a d/b", "d/a D/b", "D d"),
        ("a", "a A/b", "A a"),
        ("a", "a d/e/É d/e/é", "d/e/É d/e/é"),
        ("ab", "ab A B", ""),
    ],
)
def test_only_new_case_twins_are_found(project, old, new, twins):
    git, blobs = Git(project.path), [project.git("rev-parse", "HEAD:README")]
    trees = [make_tree(git, dict.fromkeys(paths.split(), ("100644", 0)), blobs) for paths in (old, new)]
    with closing(Objects(project.path / ".git")) as objects:
        assert added_case_twins(objects, *trees) == twins.split()
