"""Reads and writes the comments of a pull request or an issue."""

from lanes.forge.protocol import Forge, Opinion

OWN_MARKER = "<!-- lanes:"  # Each comment of lanes has one, and no agent's text can.


def is_insider(forge: Forge, user: str) -> bool:
    """Whether lanes may have acted as this user. GitHub does not list an app among the writers."""
    return user.endswith("[bot]") or forge.can_write(user)


def has_comment(forge: Forge, number: int, marker: str) -> bool:
    return any(marker in each.body and is_insider(forge, each.author) for each in forge.comments(number))


def comment_once(forge: Forge, number: int, marker: str, text: str) -> bool:
    """Posts the text, unless a comment has the marker already. Returns whether it posted."""
    if is_new := not has_comment(forge, number, marker):
        forge.comment(number, f"{text}\n\n{marker}")
    return is_new


def last_word(forge: Forge, number: int) -> str:
    """The last thing that a writer said on a pull request, which is usually why it was closed."""
    reviews = (each for each in forge.reviews(number) if each.opinion is not Opinion.APPROVED)
    remarks = [(each.at, each.author, each.body.strip()) for each in reviews]
    remarks += ((each.at, each.author, each.body.strip()) for each in forge.comments(number))
    for _, author, text in sorted(remarks, key=lambda each: each[0])[::-1]:
        if text and OWN_MARKER not in text and forge.can_write(author):
            return f'{author} said: "{text[:4000]}"'
    return "No reason was given"
