"""Keeps the tasks and their pull requests in step."""
