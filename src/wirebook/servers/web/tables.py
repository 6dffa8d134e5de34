"""An HTML table as Markdown, with every value under its own heading.

A Markdown table has no spans, and one line to a row. So a cell is repeated in each place that it
spans, and a table that holds code or another table keeps its tags, with Markdown inside the cells.
"""

from turbohtml import Element, Markdown

MAX_GROWTH = 20  # how many times longer a table may get by the repeating of its cells


def table_as_markdown(table: Element, options: Markdown) -> str:
    """This uses the table up. Any table inside it must have been converted already."""
    holds_blocks = table.select_one("pre, table") is not None
    rows = [_cells_of(row) for row in table.select("tr")]
    texts = [cell.to_markdown(options) for row in rows for cell in row]
    captions = [caption.to_markdown(options) for caption in table.select("caption")]
    if len(texts) <= 1:  # a frame around some text
        return "\n\n".join([*captions, *texts])
    as_pipes = None if holds_blocks else _as_pipes(table, rows, texts)
    return "\n\n".join([*captions, as_pipes or _as_tags(rows, texts)])


def _cells_of(row: Element) -> list[Element]:
    return [cell for cell in row.children if isinstance(cell, Element) and cell.tag in ("td", "th")]


def _as_pipes(table: Element, rows: list[list[Element]], texts: list[str]) -> str | None:
    """None if the spans would make it too large."""
    # The library lays out a grid of plain text. With a number in each cell, that tells which is where.
    cells = {}
    for number, cell in enumerate(cell for row in rows for cell in row):
        cell.set_text(str(number))
        cells[str(number)] = _one_line(texts[number])
    try:
        grid = table.rows()
    except ValueError:
        return None
    # colspan=99 is a way to say "the whole width", and makes columns in which no cell starts.
    starts = {number: column for row in grid for column, number in reversed(list(enumerate(row))) if number}
    columns = sorted(set(starts.values()))
    lines = [[cells.get(row[column], "") for column in columns] for row in grid]
    if sum(len(text) + 1 for line in lines for text in line) > MAX_GROWTH * (
        sum(map(len, texts)) + len(texts)
    ):
        return None
    if table.select_one("thead tr") is None and not _is_heading(rows[0]):
        lines.insert(0, [""] * len(columns))
    lines.insert(1, ["---"] * len(columns))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _is_heading(row: list[Element]) -> bool:
    return bool(row) and row[-1].tag == "th"  # the corner may be a td, and any row may start with a th


def _one_line(text: str) -> str:
    return "<br>".join(line.rstrip() for line in text.split("\n") if line.strip()).replace("|", r"\|")


def _as_tags(rows: list[list[Element]], texts: list[str]) -> str:
    remaining = iter(texts)

    def written(cell: Element) -> str:
        spans = "".join(f' {name}="{span}"' for name in ("rowspan", "colspan") if (span := cell.attr(name)))
        text = next(remaining)
        gap = "\n\n" if "\n" in text else ""
        return f"<{cell.tag}{spans}>{gap}{text}{gap}</{cell.tag}>"

    return "\n".join(["<table>", *(f"<tr>{''.join(map(written, row))}</tr>" for row in rows), "</table>"])
