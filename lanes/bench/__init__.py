"""Workloads and measurement."""
