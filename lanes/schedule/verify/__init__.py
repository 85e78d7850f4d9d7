"""The merge queue and the presubmits: what to check, and whom to blame for a failure.

Checking every task by itself is slow, so the queue checks many at once, and searches only when that fails.
Its modules share these words:

- A *change* is one task's work in the queue. A *candidate* is a base commit with some changes on top. It is
  *green* if it passes the checks, and otherwise *red*.
- A *whole check* runs all the checks on a candidate. A *retest* runs only some tests.
- A *screen* is a candidate with changes of which nothing is known yet. If it is green, they are *cleared*.
- The *line* is the cleared changes, in the order in which they will land. Its start is *landable* once
  exactly that tree has been green on top of the target as it is.
- The *suspects* of a red candidate are its changes that are not cleared. A change is *convicted* when it is
  shown to be at fault. It then leaves the queue, for a repair.
- Changes *clash* if they pass apart and fail together. The one that lands later has *lost a race* to its
  *rival*. They *conflict* if git cannot merge them.
- A *control* is a run of a failed check that passes elsewhere, which rules out an outage.

Start with `queue.py`, then read `evidence.py` and `strategy.py`.
"""
