"""A web page as its text and links."""

import re

from selectolax.lexbor import LexborHTMLParser

from foldline.core.text import escape_tags

MOST_TAGS = 30_000  # parsing HTML takes time in the square of its depth

_PAGE = re.compile(r"^\s{0,9}(?:<!doctype html|<html[\s>])", re.I | re.M)
_HIDDEN = ["script", "style", "svg", "template", "noscript", "iframe"]
_BLOCKS = "title,p,div,br,li,dt,dd,tr,h1,h2,h3,h4,h5,h6,section,article,blockquote,table,option"
_SPACES = re.compile(r"\s+")
_BREAK = "\ue000"  # a character for private use, which outlasts the collapsing of white space
_INDENT = "\ue001"


def is_page(text: str) -> bool:
    """Whether a whole document starts here, perhaps after a tool's status lines. A fragment may be a template."""
    return bool(_PAGE.search(text, 0, 1000)) and text.count("<") <= MOST_TAGS


def text_of_page(text: str) -> str:
    status = _PAGE.split(text, maxsplit=1)[0]
    page = LexborHTMLParser(text[len(status) :].encode(errors="replace"))
    page.strip_tags(_HIDDEN)
    for node in page.css("pre:not(pre pre)"):
        node.insert_before(f"\n{node.text()}\n".replace("\n", _BREAK).replace(" ", _INDENT))
    page.strip_tags(["pre"])
    for node in page.css("a[href]"):
        if (address := node.attributes["href"]) and not address.startswith(("#", "javascript:", "data:")):
            node.insert_after(f" ({address})")
    for node in page.css("td,th"):
        node.insert_after(" | ")
    for node in page.css(_BLOCKS):
        node.insert_before(_BREAK)
        node.insert_after(_BREAK)
    lines = (_SPACES.sub(" ", line).strip() for line in (page.root.text() if page.root else "").split(_BREAK))
    # The parser has turned each `&lt;` into `<`, which would make a tag of what the page only showed.
    return status + escape_tags("\n".join(filter(None, lines)).replace(_INDENT, " "))
