"""A workbook's sheets as text, so that one set of rules finds headers, dates and numbers in every kind of file."""

import csv
import io
from datetime import timedelta

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from homeostat_sim._historian.model import HistoryError
from homeostat_sim._historian.table import check_size


def read_sheets(data: bytes) -> dict[str, bytes]:
    """By name, without the empty ones. A sheet's rows are its text's lines, with tabs between the cells."""
    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in (sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet):
            sheet, text = book.get_sheet_by_name(name), io.StringIO()
            if sheet.end:
                check_size(sheet.end[0] + 1, sheet.end[1] + 1)
                rows = sheet.to_python(skip_empty_area=False)
                csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_text, row) for row in rows)
                sheets[name] = text.getvalue().encode()
    except CalamineError as error:
        raise HistoryError(f"this is not a workbook that can be read ({error})", "save it as .xlsx or CSV") from None
    if not sheets:
        raise HistoryError("the workbook is empty", "export it again, with a header row and the values")
    return sheets


def _text(cell: object) -> str:
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 1e16:
            return str(int(cell))
        # With no decimal mark, as in 1234e-3, a true number says nothing about those that are stored as text.
        digits, _, exponent = repr(cell).partition("e")
        whole, _, fraction = digits.partition(".")
        return f"{whole}{fraction}e{int(exponent or 0) - len(fraction)}"
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds(), 3), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    if isinstance(cell, bool):
        return str(int(cell))
    return " ".join(str(cell).replace("\0", "").splitlines())
