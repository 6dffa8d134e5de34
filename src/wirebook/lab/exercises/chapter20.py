"""Plan before you write."""

import copy
from collections.abc import Callable

from wirebook.lab.exercises import expect
from wirebook.wire.transcript import Json

Files = dict[str, str]


def exercise_1(plan: Callable[[Files, Files, set[str]], dict[str, str]]) -> None:
    on_disk = {"same.py": "a", "old.py": "b", "gone.py": "c", "diary.txt": "mine", "empty.py": ""}
    wanted = {"same.py": "a", "old.py": "B", "new.py": "d", "empty.py": "e"}
    ours = {"same.py", "old.py", "gone.py", "empty.py", "long-gone.py"}
    before = dict(on_disk)
    steps = plan(on_disk, wanted, ours)
    expect(on_disk == before, "Planning changed `on_disk`. A plan only looks.")
    expect("same.py" not in steps, "A file that already has the wanted text needs no step.")
    expect(steps.get("new.py") == "add", "A wanted file that is not there is an 'add'.")
    expect(steps.get("old.py") == "change", "One of our files with other text is a 'change'.")
    expect(steps.get("empty.py") == "change", "An empty file is still a file.")
    expect(steps.get("gone.py") == "remove", "One of our files that is no longer wanted is a 'remove'.")
    expect("diary.txt" not in steps, "diary.txt is not ours and not wanted. Leave it out of the plan.")
    expect("long-gone.py" not in steps, "A file that is already gone cannot be removed.")
    steps = plan({"diary.txt": "mine"}, {"diary.txt": "ours"}, set())
    expect(steps == {"diary.txt": "conflict"}, "Somebody else's file in the way is a 'conflict'.")


def exercise_2(lean: Callable[[Json], Json]) -> None:
    def schema(titled: bool) -> Json:
        def title(text: str) -> Json:
            return {"title": text} if titled else {}

        chapter = {
            **title("Chapter"),
            "type": "object",
            "properties": {"pages": {**title("P"), "type": "integer"}},
        }
        properties = {
            "title": {**title("Title"), "type": "string", "description": "As on the cover"},
            "chapters": {**title("Chapters"), "type": "array", "items": chapter},
        }
        return {**title("Book"), "type": "object", "properties": properties, "required": ["title"]}

    made = lean(copy.deepcopy(schema(titled=True)))
    expect("title" not in made, "The schema still has its own title.")
    expect("title" in made["properties"], "The book's title is an argument, and you have removed it.")
    expect("title" not in made["properties"]["title"], "Each property's schema has a title too.")
    expect("Chapter" not in str(made), "Look inside `items` as well.")
    expect(made == schema(titled=False), "Remove every title, at any depth, and nothing else.")
