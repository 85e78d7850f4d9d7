"""Public board files, which are not part of this project. `LANES_SAMPLE_BOARDS` names their folder."""

import json
import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("LANES_SAMPLE_BOARDS", Path(__file__).parents[3] / "shared/boards"))
_INDEX = FOLDER / "index.json"

# With no folder there are no cases, and pytest skips the test.
each_sample = pytest.mark.parametrize(
    "sample", json.loads(_INDEX.read_text()) if _INDEX.exists() else [], ids=lambda sample: sample["file"]
)
