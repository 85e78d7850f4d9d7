"""Who runs what: the ready tasks, the free workers, and the limits on both.

`attempts.py` takes the best task from `ready.py` whose needs are all met: a lane from `workers.py`, an agent
from `pools.py`, and its locks and files from `claims.py`. `judges.py` does the same for reviews.
"""
