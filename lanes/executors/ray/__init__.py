"""Lanes as actors on a Ray cluster.

executor, in the run's process -> bridge, the Ray driver -> fleet and trip -> station, an actor -> a local worker
"""
