"""Events to JSON records, the terminal and HTML."""
