"""The fake card, behind a file that never changes, since a study is tied to the checksum of ttnn's file."""

import os
from pathlib import Path

exec(Path(os.environ["FAKE_CARD"]).read_text())
