"""A private copy of the sources, which a build may change while the reader's own files stay as they are."""

import re
import shutil
from pathlib import Path

import yaml
from sphinx_external_toc.parsing import MalformedError, parse_toc_yaml

from wirebook.errors import WirebookError
from wirebook.publishing.layout import source_files
from wirebook.publishing.notebooks import read_notebook, write_notebook

CHAPTER_NUMBER = re.compile(r"(\d+)-")


def stage(folder: Path, staged: Path) -> None:
    """Copy the book in `folder` to `staged`, in place of any earlier copy."""
    if staged.exists():
        shutil.rmtree(staged)
    for name in source_files(folder):
        (staged / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, staged / name)


def listed_pages(folder: Path) -> dict[str, Path | None]:
    """Each page that the table of contents names, in order, with its file if there is one."""
    try:
        contents = parse_toc_yaml(folder / "_toc.yml", encoding="utf-8-sig")
    except (MalformedError, yaml.YAMLError, UnicodeError) as error:
        cause = " ".join(str(error).split())
        raise WirebookError(f"_toc.yml cannot be read ({cause}). Mend or restore it.") from None
    pages: dict[str, Path | None] = {}
    for name in contents:
        candidates = (folder / f"{name}{suffix}" for suffix in (".ipynb", ".md"))
        pages[name] = next((path for path in candidates if path.is_file()), None)
    return pages


def listed_notebooks(folder: Path) -> list[Path]:
    return [path for path in listed_pages(folder).values() if path and path.suffix == ".ipynb"]


def number_chapter(path: Path) -> None:
    """Put the number in a lesson's file name before its title. Sphinx would number the part pages too."""
    notebook = read_notebook(path)
    if number := CHAPTER_NUMBER.match(path.name):
        for cell in notebook.cells:
            if cell.cell_type == "markdown":
                cell.source = re.sub(r"(?m)^# ", f"# {int(number[1])}. ", cell.source, count=1)
                break
    write_notebook(path, notebook)
