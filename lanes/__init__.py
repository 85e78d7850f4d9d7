"""Drain a board of tasks through parallel coding agents."""
