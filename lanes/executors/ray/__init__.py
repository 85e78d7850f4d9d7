"""Lanes as actors on a Ray cluster.

executor (in the run) -> bridge (the Ray driver) -> fleet and trip -> station (an actor) -> a local worker
"""
