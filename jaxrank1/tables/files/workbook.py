"""A workbook's sheet as lines of text, with merged cells filled and failed formulas marked."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from jaxrank1.messages import NAME, listing, option, quote
from jaxrank1.tables.files.grid import Grid
from jaxrank1.tables.frame import tidy
from jaxrank1.tables.labels import text_of
from jaxrank1.tables.numerals import MERGED, UNCALCULATED, is_number

MAX_CELLS = 20_000_000

_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise ValueError(f"It has {cells:,} cells, and the limit is {MAX_CELLS:,}.")


def read_sheet(data: bytes, name: str | None, *, merges: bool) -> Grid:
    """The sheet of that name, or else the only visible one that holds a table.

    `merges` says that the format tells its merged cells. Otherwise the blanks that they leave
    are asked about, as in a text file.
    """
    import python_calamine as calamine

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        if name is not None and name not in book.sheet_names:
            raise ValueError(f"There is no sheet {quote(name)}, only {listing(book.sheet_names)}.")
        shown = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
        ]
        sheets = [
            book.get_sheet_by_name(each, load_merged_cells=merges)
            for each in ([name] if name else shown or book.sheet_names)
        ]
    except calamine.CalamineError as error:
        raise ValueError(f"Cannot read the workbook: {error}.") from None
    sheet, *others = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets[:1]
    if others:
        raise ValueError(
            f"The workbook has several sheets: {listing(each.name for each in (sheet, *others))}. "
            f"Choose one with {option('sheet', NAME)}."
        )
    if sheet.end is not None:
        check_size((sheet.end[0] + 1) * (sheet.end[1] + 1))

    def spelled(value: object, i: int, j: int) -> str:
        if isinstance(value, calamine.CellError):
            return f"{value.value} in {_address(i, j)}"
        return text_of(tidy(value))

    rows: Sequence[Sequence[object]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    cells = [[spelled(value, i, j) for j, value in enumerate(row)] for i, row in enumerate(rows)]
    for i, j in _uncalculated(data, sheet.name):
        cells += [[] for _ in range(i + 1 - len(cells))]
        cells[i] += [""] * (j + 1 - len(cells[i]))
        cells[i][j] = f"{UNCALCULATED} in {_address(i, j)}"
    for (top, j), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in cells[top + 1 : bottom + 1]:
            if j < len(row):
                # A count that is repeated would be counted twice.
                row[j] = MERGED if is_number(cells[top][j]) else cells[top][j]
    width = max(map(len, cells), default=0)
    return Grid.of(row + [""] * (width - len(row)) for row in cells)


def _uncalculated(data: bytes, name: str) -> Iterator[tuple[int, int]]:
    """The formulas that a program wrote into an .xlsx sheet, with no value or a stand-in of 0."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    if "xl/workbook.xml" not in archive.namelist():
        return
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    entry = next(sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
    key = next(value for field, value in entry.items() if field.endswith("}id"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    content = archive.read(posixpath.normpath(posixpath.join("/xl", target))[1:])
    if not _FORMULA.search(content):
        return
    stale = any(x.get("fullCalcOnLoad") in ("1", "true") for x in book.iterfind("{*}calcPr"))
    for cell in ElementTree.fromstring(content).iterfind(".//{*}c[@r]"):
        if cell.find("{*}f") is not None:
            value = cell.findtext("{*}v")
            if (stale and value == "0") or (not value and cell.get("t") != "str"):
                yield _position(cell.attrib["r"])


def _address(i: int, j: int) -> str:
    letters = ""
    while j >= 0:
        j, letters = j // 26 - 1, chr(ord("A") + j % 26) + letters
    return f"{letters}{i + 1}"


def _position(address: str) -> tuple[int, int]:
    letters = address.rstrip("0123456789")
    j = sum((ord(letter) - ord("A") + 1) * 26**k for k, letter in enumerate(reversed(letters)))
    return int(address[len(letters) :]) - 1, j - 1
