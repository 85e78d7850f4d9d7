"""The JSON files that a run keeps in its folder."""
