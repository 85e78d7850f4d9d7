"""Tells an edit from a file that is stored against the repository's rules, such as with CRLF under `text`.

git calls such a file modified whenever it looks at the content, which depends on timestamps.
"""

import stat

from lanes.git.command import Git
from lanes.git.loose import object_id
from lanes.git.objects import EXECUTABLE_MODE, FILE_MODE, Objects


def is_untouched(git: Git, objects: Objects, tree: str, path: str, largest: int) -> bool:
    """Whether the file is just as a checkout of `tree` writes it."""
    file, entry = git.directory / path, objects.find(tree, path)
    if not entry or file.is_symlink() or not file.is_file():
        return False
    found = file.stat()
    if (
        entry.mode != (EXECUTABLE_MODE if found.st_mode & stat.S_IXUSR else FILE_MODE)
        or found.st_size > largest
    ):
        return False
    content = file.read_bytes()
    if object_id(b"blob %d\0%s" % (len(content), content), like=tree) == entry.oid:
        return True
    # A checkout may also turn mixed line endings into CRLF.
    return (
        b"\r\n" in content
        and content.replace(b"\r\n", b"\n") == objects.read(entry.oid).replace(b"\r\n", b"\n")
        and content == git.raw("cat-file", "--filters", f"--path={path}", entry.oid)
    )
