"""A reader who presses Shift-Enter twice must not wreck the chapter."""

import asyncio
import copy

import pytest

from tests.test_lessons import LESSONS
from wirebook.publishing.notebooks import code_cells, read_notebook, write_notebook
from wirebook.publishing.running import run_notebook

pytestmark = pytest.mark.interop

SLOW = ("19", "20")  # a benchmark, and a project's whole test run


@pytest.mark.parametrize(
    "lesson",
    [path for path in LESSONS if not path.name.startswith(SLOW)],
    ids=lambda path: path.stem,
)
def test_each_cell_can_be_run_twice_in_a_row(lesson, tmp_path):
    notebook = read_notebook(lesson)
    code = code_cells(notebook)
    notebook.cells = [copy.deepcopy(cell) for cell in code for _ in range(2)]
    write_notebook(tmp_path / lesson.name, notebook)

    finished = asyncio.run(run_notebook(tmp_path / lesson.name))

    assert finished.cells[-1].execution_count == 2 * len(code)
