"""Workloads, the simulator, and measurement."""
