"""Flags, variables and lanes.toml, resolved once into typed values."""
