"""One module for each kind of board file, and the readers that they share."""
