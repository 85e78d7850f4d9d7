"""The tests that work must pass before it lands."""
