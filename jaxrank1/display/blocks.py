"""A report is a list of paragraphs and tables, which render as text or as HTML."""

import html
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

_LONGEST_LABEL = 40


@dataclass(frozen=True)
class Sheet:
    """A table of text whose first column holds labels. `marked` has (row, column) positions."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    marked: frozenset[tuple[int, int]] = frozenset()


Block = str | Sheet


def as_text(blocks: Sequence[Block], width: int = 100) -> str:
    return "\n\n".join(
        _sheet_text(block, width)
        if isinstance(block, Sheet)
        else "\n".join(textwrap.fill(printable(line), width) for line in block.split("\n"))
        for block in blocks
    )


def as_html(blocks: Sequence[Block]) -> str:
    parts = (
        _sheet_html(block)
        if isinstance(block, Sheet)
        else f"<p>{'<br>'.join(map(_escape, block.splitlines()))}</p>"
        for block in blocks
    )
    # The classes keep a notebook from typesetting what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def printable(text: str) -> str:
    """The text on one line, with nothing in it that a terminal would obey."""
    return "".join(" " if c in "\t\n\r" else ascii(c)[1:-1] if _is_control(c) else c for c in text)


def shorten(label: str, limit: int = _LONGEST_LABEL) -> str:
    """Cut from the middle, because long labels often differ only at one end."""
    label = printable(label)
    if len(label) <= limit:
        return label
    tail = (limit - 3) // 3
    return f"{label[: limit - 3 - tail]}...{label[-tail:]}"


def _is_control(character: str) -> bool:
    reorders = "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
    return reorders or unicodedata.category(character) in ("Cc", "Cs")


def _sheet_text(sheet: Sheet, width: int) -> str:
    from rich.cells import cell_len

    columns = []
    for j, cells in enumerate(zip(sheet.header, *sheet.rows, strict=True)):
        texts = [shorten(cell) for cell in cells]
        if j and sheet.marked:
            texts = [t + ("<" if (i - 1, j) in sheet.marked else " ") for i, t in enumerate(texts)]
        gaps = [" " * (max(map(cell_len, texts)) - cell_len(text)) for text in texts]
        columns.append([f"  {g}{t}" if j else t + g for t, g in zip(texts, gaps, strict=True)])

    # Columns that don't fit continue below, with the labels repeated.
    labels, *others = columns
    panels = [labels]
    for column in others:
        if panels[-1] is not labels and cell_len(panels[-1][0] + column[0]) > width:
            panels.append(labels)
        panels[-1] = [left + right for left, right in zip(panels[-1], column, strict=True)]
    body = "\n\n".join("\n".join(line.rstrip() for line in panel) for panel in panels)
    return f"{printable(sheet.title)}\n{body}" if sheet.title else body


def _sheet_html(sheet: Sheet) -> str:
    def cell(i: int, j: int, text: str) -> str:
        if j == 0:
            return f"<th>{_escape(text)}</th>"
        marked = (i, j) in sheet.marked
        return f"<td><b>{_escape(text)}&lt;</b></td>" if marked else f"<td>{_escape(text)}</td>"

    head = "".join(f"<th>{_escape(text)}</th>" for text in sheet.header)
    body = "".join(
        f"<tr>{''.join(cell(i, j, text) for j, text in enumerate(row))}</tr>"
        for i, row in enumerate(sheet.rows)
    )
    return (
        f'<table><caption style="text-align: left">{_escape(sheet.title)}</caption>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def _escape(text: str) -> str:
    return html.escape(printable(text))
