"""The words that state a dependency, for each kind of text that may hold one.

The lists differ on purpose. A checklist's reader knows every title and can warn when it is unsure, so it
looks at many words. Spec Kit's words count only before a task's ID. An issue's text mentions other issues for
many reasons, so only the plainest words count there. The names of fields and columns are in `fields.py`.
"""

# In a checklist's sentences. The first nearly always mean a dependency, the second often, the third seldom.
PLAIN = (
    r"depend(?:s|ent)?[ _-]?(?:up)?on|blocked[ _-](?:by|on|until)|gated (?:by|on)"
    r"|@(?:depends|after)\(|\u26d4\ufe0f?"
    r"|(?:depends|dependenc(?:y|ies)|deps?|blockers?|blocked|prereq(?:uisite)?s?)(?=[*_]{0,2}:|\s#?[A-Z-]{0,9}\d)"
    r"|(?:not|can['\u2019]t|cannot|don['\u2019]t) (?:start|begin) (?:before|until)"
)
COMMON = r"after|needs|requires|once|follows|builds on|wait(?:s|ing)? (?:for|on)"
RARE = (
    r"not (?:before|until)|relies on|depending on|pending|need|following|when"
    r"|do(?= (?:task )?\S{1,20} first)"
)
# After these come the tasks that wait, and not the blockers.
REVERSE = (
    r"(?:un)?blocks|blocking|before|(?:required|needed) (?:by|for|before)|prerequisite (?:for|of|to)|enables"
)

# The keys of a checklist's sub-bullet, as `words.fold` leaves them.
SUB_BULLET_KEYS = (
    "dependson dependupon dependsupon depends dependencies dependency deps blockedby blockedon "
    "blockers after needs requires prerequisites prerequisite prereqs prereq waitsfor"
)

IN_SPEC_KIT = r"depends?(?: on)?|dependencies|deps|blocked by|requires|after"

IN_AN_ISSUE = r"depends\s+(?:up)?on|blocked\s+by|dependencies|prerequisites"
