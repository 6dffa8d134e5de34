"""What every test gets: a home of its own, and the same examples on every run."""

import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the processes that we test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("WIREBOOK_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
