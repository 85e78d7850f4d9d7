"""`lanes bench`: its flags, and one module for each kind of measurement."""
