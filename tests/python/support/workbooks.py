"""Writes xlsx workbooks with the least XML that a reader needs."""

import dataclasses
import io
import zipfile
from xml.sax.saxutils import escape

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PACKAGE = "http://schemas.openxmlformats.org/package/2006/relationships"
# The styles 1 and 2 show a number as a date with a time, and as a duration.
STYLES = '<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="46"/></cellXfs>'


@dataclasses.dataclass
class Raw:
    """A cell by its attributes and its content."""

    attributes: str
    content: str


def dated(serial):
    return Raw('s="1"', f"<v>{serial}</v>")


def duration(days):
    return Raw('s="2"', f"<v>{days}</v>")


def workbook(sheets, *, hidden=(), merged=(), from_1904=False):
    """`sheets` has the rows of each sheet by its name."""
    listed, links, parts = "", [], {}
    for number, (name, rows) in enumerate(sheets.items(), 1):
        state = "hidden" if name in hidden else "visible"
        listed += f'<sheet name="{name}" sheetId="{number}" state="{state}" r:id="r{number}"/>'
        links.append(("worksheet", f"worksheets/sheet{number}.xml"))
        parts[f"xl/worksheets/sheet{number}.xml"] = _sheet(rows, merged)
    parts["_rels/.rels"] = _links([("officeDocument", "xl/workbook.xml")])
    parts["xl/_rels/workbook.xml.rels"] = _links(links)
    parts["xl/styles.xml"] = f'<styleSheet xmlns="{MAIN}">{STYLES}</styleSheet>'
    parts["xl/workbook.xml"] = (
        f'<workbook xmlns="{MAIN}" xmlns:r="{OFFICE}"><workbookPr date1904="{int(from_1904)}"/>'
        f"<sheets>{listed}</sheets></workbook>"
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return content.getvalue()


def _links(targets):
    links = "".join(
        f'<Relationship Id="r{number}" Type="{OFFICE}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(targets, 1)
    )
    return f'<Relationships xmlns="{PACKAGE}">{links}</Relationships>'


def _sheet(rows, merged):
    body = ""
    for number, row in enumerate(rows, 1):
        cells = (_cell(f"{chr(ord('A') + at)}{number}", value) for at, value in enumerate(row))
        body += f'<row r="{number}">{"".join(cells)}</row>'
    areas = "".join(f'<mergeCell ref="{area}"/>' for area in merged)
    merges = f"<mergeCells>{areas}</mergeCells>" if merged else ""
    return f'<worksheet xmlns="{MAIN}"><sheetData>{body}</sheetData>{merges}</worksheet>'


def _cell(address, value):
    if value is None:
        return ""
    if isinstance(value, str):
        value = Raw('t="inlineStr"', f'<is><t xml:space="preserve">{escape(value)}</t></is>')
    elif isinstance(value, bool):
        value = Raw('t="b"', f"<v>{int(value)}</v>")
    elif not isinstance(value, Raw):
        value = Raw("", f"<v>{value}</v>")
    return f'<c r="{address}" {value.attributes}>{value.content}</c>'
