"""A fetched page as text for a model."""

from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, UnicodeDammit
from markdownify import MarkdownConverter

from wirebook.hosting.tools import ToolError
from wirebook.servers.web.fetching import Page

HTML = ("text/html", "application/xhtml+xml")
TEXT_ENDINGS = ("json", "xml", "javascript", "yaml", "toml")
NOT_FOR_READING = ["script", "style", "template", "svg"]


def as_text(page: Page) -> str:
    if not page.media_type.startswith("text/") and not page.media_type.endswith(TEXT_ENDINGS):
        raise ToolError(f"{page.url} is {page.media_type}. Only HTML and text can be read.")
    is_html = page.media_type in HTML
    declared = [page.charset] if page.charset else []
    decoded = UnicodeDammit(page.body, declared, is_html=is_html, user_encodings=["utf-8"])
    text = decoded.unicode_markup or ""
    return _markdown(text, page.url) if is_html else text


def _markdown(html: str, url: str) -> str:
    soup = BeautifulSoup(html, "html.parser")
    for element in soup.find_all(NOT_FOR_READING):
        element.extract()
    for link in soup.find_all("a", href=True):  # a model can follow only a whole URL
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    for image in soup.find_all("img"):  # its source may be a megabyte of base64
        image.replace_with(str(image.get("alt", "")))
    try:
        return str(MarkdownConverter(heading_style="ATX").convert_soup(soup)).strip()
    except RecursionError:  # tags that are never closed nest deeper than the converter can go
        return soup.get_text("\n", strip=True)
