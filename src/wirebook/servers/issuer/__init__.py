"""An OAuth issuer for lessons and tests. It asks for no password, so it must never guard anything real.

The SDK's routes speak the protocol: registration, PKCE, refresh and revocation. `provider` keeps
the grants and signs the tokens, `app` serves it, and `signing_in` is the client's side.
"""

from wirebook.servers.issuer.app import add_arguments, serve

__all__ = ["add_arguments", "serve"]
