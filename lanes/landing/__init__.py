"""Merging passed work, and advancing the target."""
