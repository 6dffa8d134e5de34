import os

import pytest

from wirebook.scaffold.scaffolder import Scaffolder
from wirebook.scaffold.tokens import ReviewTokens


@pytest.fixture
def scaffolder(home, monkeypatch):
    """The engine alone. Flushing guards against a power cut, which no test here stages."""
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    return Scaffolder(ReviewTokens.kept_in(home))
