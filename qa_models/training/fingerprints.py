"""Short hashes, which tell one run's inputs from another's."""

import hashlib
from collections.abc import Iterable


def fingerprint(parts: Iterable[str | bytes]) -> str:
    """A short hash of a sequence."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.hexdigest()[:24]
