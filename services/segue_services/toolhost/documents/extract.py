"""A program that turns one file into text: KIND CHARSET SECONDS MEMORY TEXT_BYTES < file > JSON.

It has a process to itself, so a file that is built to explode, loop or crash a parser ends only that.
It imports nothing of segue, to start quickly.
"""

import codecs
import io
import json
import os
import re
import sys
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any
from xml.parsers.expat import ExpatError, errors

TOO_LARGE = 3  # the exit status
_EXPAT_NO_MEMORY = errors.codes[errors.XML_ERROR_NO_MEMORY]
MOST_ELEMENTS = 20_000  # past which finding a page's article is slow, so all of its text is taken
# A declaration that reads as ASCII is wrong to say UTF-16, and browsers pass it by.
_DECLARED_CHARSET = re.compile(
    rb"""<(?:meta[^<>]+charset|\?xml[^<>]+encoding)\s*=\s*["']?(?!utf-?16)([\w-]+)""", re.IGNORECASE
)
_BOMS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# On the web, these names stand for larger sets.
_WEB_CHARSETS = {"ascii": "cp1252", "iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}

Extracted = tuple[str, Iterable[str]]  # the title and the pages


def from_pdf(data: bytes) -> Extracted:
    import pypdfium2

    pdf = pypdfium2.PdfDocument(data)
    has_form = pdf.init_forms()

    def text_of(index: int) -> str:
        if has_form:  # what was filled in is no part of the page until then
            with closing(pdf[index]) as page, suppress(pypdfium2.PdfiumError):
                page.flatten()
        with closing(pdf[index]) as page:
            text: str = page.get_textpage().get_text_bounded()
        return text.replace("\r\n", "\n").replace("\x02", "-\n")  # PDFium's mark for a hyphen at a line's end

    return pdf.get_metadata_value("Title"), map(text_of, range(len(pdf)))


def from_docx(data: bytes) -> Extracted:
    """By way of HTML, since Mammoth's own plain text has no footnotes, lists or rows."""
    import lxml.html
    import mammoth

    html = mammoth.convert_to_html(
        io.BytesIO(data), convert_image=lambda image: [], include_embedded_style_map=False
    ).value
    parser = lxml.html.HTMLParser(huge_tree=True)  # or it silently drops a very long paragraph
    return "", [_text_of(lxml.html.fragment_fromstring(html, create_parent=True, parser=parser))]


def _text_of(element: Any) -> str:
    if element.tag == "tr":
        cells = (
            " ".join(_text_of(cell).split()) + " | " * (int(cell.get("colspan", 1)) - 1) for cell in element
        )
        return " | ".join(cells) + "\n"
    text = (element.text or "") + "".join(_text_of(child) + (child.tail or "") for child in element)
    match element.tag:
        case "p" | "br" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6":
            return f"{text}\n"
        case "li":
            return "- " + text.strip().replace("\n", "\n  ") + "\n"
        case "ul" | "ol":
            return f"\n{text}"
        case "sup" if text not in ("st", "nd", "rd", "th"):  # or ten to the sixth would read as 106
            return f"^{text}"
        case "s":
            return f"~~{text}~~"
    return text


def from_html(data: bytes, charset: str) -> Extracted:
    import trafilatura

    if not charset and (declared := _DECLARED_CHARSET.search(data[:65536])):
        charset = declared[1].decode()
    html = _decoded(data, charset)
    if (tree := trafilatura.load_html(html)) is None:  # as it is for some pages with no <html> tag
        tree = trafilatura.load_html(f"<html>{html}")
    if tree is None:
        return "", [""]
    title = " ".join(tree.findtext(".//title", "").split())
    small = sum(1 for _ in tree.iter()) <= MOST_ELEMENTS
    article = trafilatura.extract(tree, output_format="markdown") if small else None
    return title, [article or trafilatura.html2txt(tree)]


def from_text(data: bytes, charset: str) -> Extracted:
    return "", [_decoded(data, charset)]


def _decoded(data: bytes, charset: str) -> str:
    charset = next((name for bom, name in _BOMS.items() if data.startswith(bom)), charset)
    with suppress(LookupError, ValueError):
        name = codecs.lookup(charset).name
        return data.decode(_WEB_CHARSETS.get(name, name), "replace")
    return data.decode(errors="replace")


def main(kind: str, charset: str, seconds: int, memory: int, most: int) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))  # in case the server is gone
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    data = sys.stdin.buffer.read()
    if kind in ("html", "text"):
        title, texts = (from_html if kind == "html" else from_text)(data, charset)
    else:
        title, texts = (from_pdf if kind == "pdf" else from_docx)(data)
    pages = []
    for text in texts:
        if (most := most - len(text)) < 0:
            sys.exit(TOO_LARGE)
        pages.append(text)
    sys.stdout.buffer.write(json.dumps([title[:300], pages], ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))
    # There may be no memory left to exit the usual way, and parsers in C have their own words for that.
    except (MemoryError, SystemError):
        os._exit(TOO_LARGE)
    except ExpatError as error:
        os._exit(TOO_LARGE if error.code == _EXPAT_NO_MEMORY else 1)
