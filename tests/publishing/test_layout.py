import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.publishing.books import ROOT, write_book
from wirebook.errors import WirebookError
from wirebook.publishing.layout import RECORD, choose_folder, lay_out, source_files

LESSON = Path("lessons/07-trial.ipynb")
FRONT = Path("book/index.md")


@pytest.fixture
def packaged(tmp_path):
    write_book(tmp_path / "packaged", "1")
    return tmp_path / "packaged"


def test_an_upgrade_replaces_only_what_the_reader_left_alone(packaged, tmp_path):
    mine = tmp_path / "mine"
    assert lay_out(mine, packaged) == []
    (mine / LESSON).write_text("my answers")
    (packaged / LESSON).write_text("second edition")
    (packaged / FRONT).write_text("second edition")
    for _ in range(2):
        assert lay_out(mine, packaged) == [LESSON]
    assert (mine / LESSON).read_text() == "my answers"
    assert (mine / FRONT).read_text() == "second edition"

    (mine / LESSON).unlink()
    assert lay_out(mine, packaged) == []
    assert (mine / LESSON).read_text() == "second edition"


def test_a_dropped_page_goes_unless_the_reader_changed_it(packaged, tmp_path, monkeypatch):
    mine = tmp_path / "mine"
    lay_out(mine, packaged)
    (mine / LESSON).write_text("my answers")
    (packaged / LESSON).unlink()
    (packaged / FRONT).unlink()
    monkeypatch.chdir(mine / "lessons")
    lay_out(choose_folder(None), packaged)
    assert (mine / LESSON).exists() and not (mine / FRONT).exists()


@pytest.mark.parametrize("damage", ["", "[]", '{"version": 2}', '{"version": 1, "files": 3}'])
def test_a_damaged_record_costs_no_edit(packaged, tmp_path, damage):
    lay_out(tmp_path / "mine", packaged)
    (tmp_path / "mine" / LESSON).write_text("my answers")
    (tmp_path / "mine" / RECORD).write_text(damage)
    assert lay_out(tmp_path / "mine", packaged) == [LESSON]


def test_another_site_is_left_alone(packaged, tmp_path):
    (tmp_path / "_config.yml").write_text("theme: minima")
    with pytest.raises(WirebookError, match="another site"):
        lay_out(tmp_path, packaged)
    assert not (tmp_path / "lessons").exists()


def test_a_folder_in_use_gets_a_folder_for_the_book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert choose_folder(None) == tmp_path
    (tmp_path / "thesis.tex").touch()
    assert choose_folder(None) == tmp_path / "wirebook-book"


def test_the_wheel_lays_out_the_whole_book_in_an_empty_folder(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    (tmp_path / "installed/wirebook/packaged_book/book/from-the-wheel.md").touch()
    empty = tmp_path / "mes leçons"
    empty.mkdir()

    command = [sys.executable, "-m", "wirebook", "read", "--no-build"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "installed")}
    done = subprocess.run(command, cwd=empty, env=environment, capture_output=True, timeout=120)

    assert b"has no build yet" in done.stderr
    assert set(source_files(empty)) == {*source_files(ROOT), Path("book/from-the-wheel.md")}
