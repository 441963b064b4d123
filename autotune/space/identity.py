"""The short hash by which plain data is compared and named."""

import hashlib
import json


def identity(*parts: object) -> str:
    """Users' databases hold its results, so it may never come out differently."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]
