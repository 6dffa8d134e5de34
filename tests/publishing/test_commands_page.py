from tests.publishing.books import ROOT
from wirebook.cli.manual import PAGE, commands_page


def test_the_stored_page_of_commands_is_current():
    page = commands_page()
    assert "### wirebook serve reference" in page
    assert "| `--jobs N` |" in page
    assert (ROOT / PAGE).read_text("utf-8") == page, "Run `python -m wirebook.cli.manual`."
