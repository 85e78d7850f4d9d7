"""Stores a project's state as text that names no machine, and restores it in another folder."""

import hashlib
import os
import re
import sqlite3
import subprocess
from contextlib import closing

BOARD = "repo/.git/lanes/board.sqlite3"
# Each archive, and what it holds from under the project's root.
ARCHIVES = {
    "checkout.txt": ("*.sh", "repo/*"),
    "journals.txt": ("repo/.git/lanes/**/*",),
    "records.txt": ("repo/.lanes/**/*",),
    "worktrees.txt": ("repo/.git/worktrees/**/*", "state/**/*"),
}
# These are not text. The board has its dump, git makes an index again, and a reserve is random padding.
_BINARY = ("board.sqlite3*", "backups/*", "index", "index.lanes", "*.reserve")
_OF_THE_MACHINE = ("*.temp",)  # links into its temporary folder, which a restart empties
_HEADING = re.compile(r"^==> (file|program|link) (.+)\n", re.MULTILINE)
_LOOSE = "refs/loose/"


def store(project, folder):
    _store_git(project, folder)
    (folder / "board.sql").write_text(hide_paths(project, _dump(project.root / BOARD)))
    for name, patterns in ARCHIVES.items():
        paths = sorted(path for pattern in patterns for path in project.root.glob(pattern))
        entries = (_entry(project, path) for path in paths if _is_kept(path))
        (folder / name).write_text(hide_paths(project, "".join(entries)))


def restore(project, folder):
    _restore_git(project, folder)
    for name in ARCHIVES:
        _, *parts = _HEADING.split(fill_paths(project, (folder / name).read_text()))
        for kind, path, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            _write(kind, project.root / path, text.removesuffix("\n"))
    for admin in project.path.glob(".git/worktrees/*"):
        project.git("--git-dir", str(admin), "read-tree", "HEAD")
        os.link(admin / "index", admin / "index.lanes")
    with closing(sqlite3.connect(project.root / BOARD)) as db:
        db.executescript(fill_paths(project, (folder / "board.sql").read_text()))
        _chain_history(db)


def hide_paths(project, text):
    for placeholder, path in _places(project).items():
        text = text.replace(path, placeholder)
    return text


def fill_paths(project, text):
    for placeholder, path in _places(project).items():
        text = text.replace(placeholder, path)
    return text


def _places(project):
    # The folder of the lanes is named after the path of the repository.
    digest = hashlib.sha256(os.fsencode(project.path / ".git")).hexdigest()[:10]
    return {"@ROOT@": str(project.root), "@LANES@": f"repo-{digest}"}


def _is_kept(path):
    return (path.is_symlink() or path.is_file()) and not any(map(path.match, _BINARY + _OF_THE_MACHINE))


def _entry(project, path):
    kind = "link" if path.is_symlink() else "program" if os.access(path, os.X_OK) else "file"
    text = os.readlink(path) if kind == "link" else path.read_bytes().decode()
    return f"==> {kind} {path.relative_to(project.root)}\n{text}\n"


def _write(kind, path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "link":
        path.symlink_to(text)
    else:
        path.write_text(text)
        path.chmod(0o755 if kind == "program" else 0o644)


def _store_git(project, folder):
    # The queue's commits are under no ref, and fast-export takes only those that are.
    objects = project.git("cat-file", "--batch-all-objects", "--batch-check").splitlines()
    commits = {line.split()[0] for line in objects if " commit " in line}
    for commit in commits - set(project.git("rev-list", "--glob=refs/*").split()):
        project.git("update-ref", _LOOSE + commit, commit)
    refs = project.git("for-each-ref", "--format=%(refname)").split()
    (folder / "git.fast-export").write_text(project.git("fast-export", *refs) + "\n")


def _restore_git(project, folder):
    with (folder / "git.fast-export").open("rb") as stream:
        command = ["git", "fast-import", "--quiet", "--force"]
        subprocess.run(command, stdin=stream, cwd=project.path, env=project.env, check=True)
    for ref in project.git("for-each-ref", "--format=%(refname)", _LOOSE).split():
        project.git("update-ref", "-d", ref)
    project.git("reset", "-q", "--hard")


def _dump(path):
    with closing(sqlite3.connect(path)) as db:
        pragmas = [
            f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("journal_mode", "user_version", "application_id")
        ]
        dump = "\n".join([*pragmas, *db.iterdump(), ""])
    return re.sub(r"(?<=[(,])X'([0-9A-F]*)'", _readable_blob, dump)


def _readable_blob(match):
    text = bytes.fromhex(match[1]).decode().replace("'", "''")
    return f"CAST('{text}' AS BLOB)"


def _chain_history(db):
    """An entry may hold a path, so its hash is taken again, by the rule of release 0.1."""
    link = ""
    for seq, entry in db.execute("SELECT seq, entry FROM history ORDER BY seq").fetchall():
        link = hashlib.sha256(link.encode() + entry).hexdigest()
        db.execute("UPDATE history SET hash = ? WHERE seq = ?", (link, seq))
    db.commit()
