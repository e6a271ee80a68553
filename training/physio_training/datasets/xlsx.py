"""The cells of an Excel workbook, as text. Two plain tables do not earn a dependency."""

import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

_RELATION_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Each sheet's rows by its name. An empty cell is "", and a row ends at its last cell."""
    try:
        with zipfile.ZipFile(path) as book:
            return _sheets(book)
    except (zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise ValueError(f"{path.name} is not a readable .xlsx file: {error}") from error


def _sheets(book: zipfile.ZipFile) -> dict[str, list[list[str]]]:
    def part(name: str) -> ElementTree.Element:
        return ElementTree.fromstring(book.read(name[1:] if name[0] == "/" else f"xl/{name}"))

    has_strings = "xl/sharedStrings.xml" in book.namelist()
    strings = [_text(each) for each in part("sharedStrings.xml")] if has_strings else []
    targets = {each.attrib["Id"]: each.attrib["Target"] for each in part("_rels/workbook.xml.rels")}
    return {
        sheet.attrib["name"]: [
            _cells(row, strings)
            for row in part(targets[sheet.attrib[_RELATION_ID]]).iterfind("{*}sheetData/{*}row")
        ]
        for sheet in part("workbook.xml").iterfind("{*}sheets/{*}sheet")
    }


def _cells(row: ElementTree.Element, strings: list[str]) -> list[str]:
    cells: list[str] = []
    for cell in row.iterfind("{*}c"):
        column = 0
        for letter in re.sub(r"\d", "", cell.get("r", "")):
            column = 26 * column + ord(letter) - ord("A") + 1
        cells += [""] * (column - 1 - len(cells))
        value, inline = cell.findtext("{*}v", ""), cell.find("{*}is")
        if inline is not None:
            value = _text(inline)
        elif cell.get("t") == "s":
            value = strings[int(value)]
        cells.append(value.strip())
    return cells


def _text(string: ElementTree.Element) -> str:
    """Plain or in styled runs, without the phonetic guides that Asian editions add."""
    parts = [*string.iterfind("{*}t"), *string.iterfind("{*}r/{*}t")]
    return "".join(part.text or "" for part in parts)
