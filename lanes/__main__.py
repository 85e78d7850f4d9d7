"""`python -m lanes`."""

from lanes.cli.main import main

main()
