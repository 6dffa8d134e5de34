"""Review tokens: proof that this very plan was shown, for this project, and has not been applied.

    rt1.ISSUED.NONCE.PROJECT.REQUEST.PLAN.SIGNATURE

Issuing one stores nothing. Project, request and plan are hashed apart, not together, so that a
refusal can say which of them differs. The signature is keyed, so a caller cannot make a token without
asking for the plan. Only spending one leaves a mark: an empty file named after its nonce.
"""

import contextlib
import hmac
import secrets
import time
from pathlib import Path
from typing import NamedTuple

import filelock

from wirebook.errors import WirebookError
from wirebook.scaffold.disk import sha256, write

FORMAT = "rt1"
LIFETIME_SECONDS = 24 * 60 * 60  # time for a person to review; after it a spent token can be forgotten
HASH_DIGITS = 20  # 80 bits each: a model has to copy the token, so it is kept short
SIGNATURE_DIGITS = 32
KEY_BYTES = 32


class Claims(NamedTuple):
    format: str
    issued: str
    nonce: str
    project: str
    request: str
    plan: str


class TokenRefused(WirebookError):
    """`kind` is one word for the cause, and the message begins with it."""

    def __init__(self, kind: str, explanation: str) -> None:
        super().__init__(f"The reviewToken is {kind}: {explanation} Nothing was written.")


class ReviewTokens:
    def __init__(self, key: bytes, spent_folder: Path) -> None:
        self._key = key
        self._spent_folder = spent_folder

    @classmethod
    def kept_in(cls, folder: Path) -> "ReviewTokens":
        """With a key that is made once and kept, so that a token outlives the server that issued it."""
        folder.mkdir(parents=True, exist_ok=True)
        key_file = folder / "review.key"
        with filelock.FileLock(folder / "review.lock"):
            if not key_file.exists() or key_file.stat().st_size < 2 * KEY_BYTES:
                write(key_file, secrets.token_hex(KEY_BYTES), mode=0o600)
        tokens = cls(key_file.read_bytes(), folder / "spent")
        tokens._forget_expired()
        return tokens

    def issue(self, root: Path, request: str, plan: str) -> str:
        issued, nonce = f"{int(time.time()):x}", secrets.token_hex(6)
        body = ".".join(Claims(FORMAT, issued, nonce, _short(str(root)), _short(request), _short(plan)))
        return f"{body}.{self._sign(body)}"

    def verify(self, token: str | None, root: Path, request: str) -> Claims:
        """All that can be checked without planning again."""
        if not token:
            raise missing_token()
        body, _, signature = token.rpartition(".")
        if not token.isascii() or not hmac.compare_digest(signature, self._sign(body)):
            raise TokenRefused("invalid", "this server did not issue it. Copy it exactly, or plan again.")
        claims = Claims(*body.split("."))
        if claims.project != _short(str(root)):
            raise TokenRefused("for another project", f"it was not issued for {root}. Plan this project.")
        if claims.request != _short(request):
            raise TokenRefused(
                "for other arguments", "call the tool that its plan names, with the plan's arguments."
            )
        if (self._spent_folder / claims.nonce).exists():
            raise _already_used()
        if time.time() - int(claims.issued, 16) > LIFETIME_SECONDS:
            raise TokenRefused("stale", "it is more than a day old. Plan again.")
        return claims

    def verify_plan(self, claims: Claims, plan: str) -> None:
        if claims.plan != _short(plan):
            raise TokenRefused(
                "stale", "an edit, another apply or new templates came after its plan. Plan again."
            )

    def spend(self, claims: Claims) -> None:
        self._spent_folder.mkdir(parents=True, exist_ok=True)
        try:
            (self._spent_folder / claims.nonce).touch(exist_ok=False)  # atomic: one of two racers fails
        except FileExistsError:
            raise _already_used() from None

    def _forget_expired(self) -> None:
        for mark in self._spent_folder.glob("*"):
            with contextlib.suppress(FileNotFoundError):  # another server is tidying too
                if time.time() - mark.stat().st_mtime > 2 * LIFETIME_SECONDS:
                    mark.unlink()

    def _sign(self, body: str) -> str:
        return hmac.new(self._key, body.encode(), "sha256").hexdigest()[:SIGNATURE_DIGITS]


def _short(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass"))[:HASH_DIGITS]


def missing_token() -> TokenRefused:
    return TokenRefused("missing", "plan first, review the plan, then pass its token.")


def _already_used() -> TokenRefused:
    return TokenRefused("already used", "another apply spent it, and a token is good once. Plan again.")
