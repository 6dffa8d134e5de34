"""The name that a model sees for an upstream's tool or prompt: `server__tool`.

A name depends on those two words alone, never on what else is connected, so it is the same after
every restart. Where joining them would be unsafe or ambiguous, a digest of the pair is added.
"""

import hashlib
import json
import re

MAX_LENGTH = 60  # providers allow 63 or 64, and Cursor is reported to allow 60
SEPARATOR = "__"
DIGEST_LENGTH = 8
SERVER_SHARE = 20  # of a name that must be cut, so that the tool's own words keep the most room

FIT_FOR_EVERY_PROVIDER = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{MAX_LENGTH - 1}}}")
UNFIT_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")


def public_name(server: str, name: str) -> str:
    joined = server + SEPARATOR + name
    # `a` + `b__c` and `a__b` + `c` join alike. Only the pair that splits at the first `__` may have it.
    if FIT_FOR_EVERY_PROVIDER.fullmatch(joined) and joined.partition(SEPARATOR)[0] == server:
        return joined
    digest = hashlib.sha256(json.dumps([server, name]).encode()).hexdigest()[:DIGEST_LENGTH]
    readable = UNFIT_CHARACTER.sub("_", server[:SERVER_SHARE] + SEPARATOR + name)
    if not (readable[0].isalpha() or readable[0] == "_"):
        readable = "_" + readable
    return f"{readable[: MAX_LENGTH - DIGEST_LENGTH - 1]}_{digest}"
