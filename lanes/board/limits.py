"""How large a board file may be. Each limit is far above real use, and keeps a bad file from hanging."""

FILE_BYTES = 256 * 2**20
TASKS = 1_000_000
DEPENDENCIES = 5_000_000
NESTING = 64  # of JSON, YAML, lists and parents; a chain of blockers may be of any length
YAML_ALIAS_CHARACTERS = 10_000_000  # what a file's aliases may expand to
ID_CHARACTERS = 1000
FOLLOW_UPS = 20  # from one attempt
FOLLOW_UP_CHARACTERS = 100_000
