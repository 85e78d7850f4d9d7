"""Lanes as actors on a Ray cluster.

A job goes from `executor` (in the run) to `bridge` (the Ray driver), where `fleet` has chosen a node for its
lane. `remote_job` sends it to that node's `actor`, which hands it to an ordinary local worker.
"""
