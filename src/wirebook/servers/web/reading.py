"""A fetched page as text for a model."""

import functools
from urllib.parse import urljoin

from bs4 import BeautifulSoup, UnicodeDammit
from markdownify import MarkdownConverter

from wirebook.hosting.tools import ToolError
from wirebook.servers.web.fetching import Page

HTML = ("text/html", "application/xhtml+xml")
TEXT_ENDINGS = ("json", "xml", "javascript", "yaml", "toml")
NOT_FOR_READING = ["script", "style", "template", "svg"]
LONGEST_NUMBERED = 500  # items. The converter counts a list again for each, so a longer one gets bullets


@functools.lru_cache(maxsize=1)  # a long page is fetched again for each part, but converted once
def as_text(page: Page) -> str:
    if not page.media_type.startswith("text/") and not page.media_type.endswith(TEXT_ENDINGS):
        raise ToolError(f"{page.url} is {page.media_type}. Only HTML and text can be read.")
    is_html = page.media_type in HTML
    declared = [page.charset] if page.charset else []
    decoded = UnicodeDammit(page.body, declared, is_html=is_html, user_encodings=["utf-8"])
    text = decoded.unicode_markup or ""
    return _markdown(text, page.url) if is_html else text


def _markdown(html: str, url: str) -> str:
    soup = BeautifulSoup(html, "lxml")  # Python's own parser rejects some markup that browsers take
    for element in soup.find_all(NOT_FOR_READING):
        element.extract()
    for numbered in soup.find_all("ol"):
        if len(numbered.find_all("li", recursive=False)) > LONGEST_NUMBERED:
            numbered.name = "ul"
    if base := soup.find("base", href=True):
        url = _whole(url, str(base["href"]))
    for link in soup.find_all("a", href=True):  # a model can follow only a whole URL
        link["href"] = _whole(url, str(link["href"]))
    if soup.title:  # or it would run into the first words
        soup.title.name = "p"
    for image in soup.find_all("img"):  # its source may be a megabyte of base64
        image.replace_with(str(image.get("alt", "")))
    # A model would copy the backslashes of `snake\_case` into its code.
    converter = MarkdownConverter(heading_style="ATX", escape_underscores=False, escape_asterisks=False)
    try:
        return str(converter.convert_soup(soup)).strip()
    except RecursionError:  # tags that are never closed nest deeper than the converter can go
        return soup.get_text("\n", strip=True)


def _whole(base: str, link: str) -> str:
    try:
        return urljoin(base, link)
    except ValueError:
        return link
