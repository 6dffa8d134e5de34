import os
import sys

import pytest

from wirebook import lab
from wirebook.errors import WirebookError
from wirebook.wire.errors import ServerGone


@pytest.mark.parametrize("http", [False, True], ids=["stdio", "http"])
@pytest.mark.parametrize("era", ["modern", "legacy"])
def test_a_confirmation_finishes_with_its_question_in_view(era, http):
    with lab.start("reference", era=era, http=http) as server:
        done = server.confirm("confirm_echo", {"message": "naïve 世界"}, confirm="CONFIRM")
    assert done.text == "naïve 世界"
    assert "elicitation/create" in repr(done) and '"action": "accept"' in repr(done)
    assert server.child.process.returncode is not None


def test_a_file_just_written_runs_in_the_labs_home_and_not_the_readers():
    path = lab.write("a folder é/where.py", "import os, sys; input(); sys.exit(os.environ['WIREBOOK_HOME'])")
    with lab.start(path) as server, pytest.raises(ServerGone) as death:
        server.request("tools/list")
    assert str(lab.home()) in str(death.value)
    assert os.environ["WIREBOOK_HOME"] not in str(death.value)


def test_an_http_server_that_dies_before_it_listens_is_reported():
    with pytest.raises(ServerGone, match="no such port"):
        lab.start([sys.executable, "-c", "raise SystemExit('no such port')"], http=True)


@pytest.mark.parametrize(
    ("target", "options", "complaint"),
    [("npx some-server", {}, "list of words"), ("reference", {"era": "new"}, "'modern', 'legacy' or 'auto'")],
)
def test_a_mistaken_start_says_what_would_work(target, options, complaint):
    with pytest.raises(WirebookError, match=complaint):
        lab.start(target, **options)
