"""A run's report, as one HTML page or as Markdown."""
