"""One module per agent program."""
