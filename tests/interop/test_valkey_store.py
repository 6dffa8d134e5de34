"""The store's contract on a real Valkey, and what a server does when that goes away."""

from contextlib import contextmanager

import httpx2
import pytest

from tests.hosting.processes import WAIT, call, confirm, connect, free_port, on_http, open_confirmation
from tests.hosting.store_contract import StoreContract
from tests.interop.node import program
from wirebook.hosting.store import StoreUnavailable, open_store
from wirebook.wire.children import Child

pytestmark = pytest.mark.interop


@contextmanager
def valkey(folder, port):
    """A Valkey that keeps nothing on disk. It logs to stderr, which is where `Child` listens."""
    options = ["--port", str(port), "--bind", "127.0.0.1", "--save", "", "--logfile", "/dev/stderr"]
    child = Child([program("valkey-server"), *options], cwd=folder)
    try:
        child.wait_for_stderr("Ready to accept connections", WAIT)
        yield f"valkey://127.0.0.1:{port}"
    finally:
        child.kill()


class TestValkey(StoreContract):
    @pytest.fixture(scope="class")
    @classmethod
    def address(cls, tmp_path_factory):
        with valkey(tmp_path_factory.mktemp("valkey"), free_port()) as address:
            yield address


@pytest.mark.anyio
async def test_a_store_that_has_stopped_is_one_clear_error(tmp_path):
    with valkey(tmp_path, free_port()) as address:
        store = open_store(address)
        await store.put("space", "key", 1)
    with pytest.raises(StoreUnavailable, match=r"The store at 127\.0\.0\.1:\d+ is unavailable"):
        await store.get("space", "key")
    await store.aclose()


def test_replicas_share_confirmations_and_refuse_them_while_the_store_is_down(tmp_path):
    port = free_port()
    env = {"WIREBOOK_STORE": f"valkey://127.0.0.1:{port}", "WIREBOOK_SEAL_KEY": "k" * 32}
    with (
        on_http("reference", home=tmp_path / "one", env=env) as one,
        on_http("reference", home=tmp_path / "two", env=env) as two,
        connect(one.url) as first,
        connect(two.url) as second,
    ):
        ready = one.url.replace("/mcp", "/readyz")
        with valkey(tmp_path, port):
            used, waiting = open_confirmation(first), open_confirmation(first)
            assert confirm(second, used).text == "hello"
            assert "already been used" in confirm(first, used).error["message"]
            assert httpx2.get(ready, trust_env=False).status_code == 200

        refused = confirm(second, waiting)
        assert refused.result["isError"] and "unavailable" in refused.text
        assert httpx2.get(ready, trust_env=False).status_code == 503
        assert call(second, "echo", {"message": "needs no store"}).text == "needs no store"

        with valkey(tmp_path, port):
            assert confirm(second, open_confirmation(first)).text == "hello"
