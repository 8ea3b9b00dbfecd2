"""The sheets of an xlsx, xls, xlsb or ods workbook, as rows of text."""

import zipfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Final

from python_calamine import CalamineError, CalamineWorkbook, CellError, MergedCellsNotSupported, SheetVisibleEnum

from edgephm.errors import InputError, did_you_mean
from edgephm.sources.cells import spell_number
from edgephm.sources.files.header import MAX_CELLS, Row

# A workbook is held whole, and a small archive can unpack to any size.
MAX_UNPACKED_BYTES: Final = 1 << 29


def read_sheets(path: Path, only: str | None) -> list[tuple[str, list[Row], bool]]:
    """Return the sheet asked for, or else every one: its name, its rows, and whether it is to stay hidden."""
    try:
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            if only and only not in workbook.sheet_names:
                alike = [name for name in workbook.sheet_names if name.split() == only.split()]
                if len(alike) != 1:
                    raise InputError(f"has no sheet {only!r}{did_you_mean(only, workbook.sheet_names)}")
                (only,) = alike
            return [
                (sheet.name, _rows(workbook, sheet.name), not only and sheet.visible != SheetVisibleEnum.Visible)
                for sheet in workbook.sheets_metadata
                if only in (None, sheet.name)
            ]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"is not a workbook that can be read ({error}); save it again as xlsx or CSV") from None


def _check_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB; save it as CSV")


def _rows(workbook: CalamineWorkbook, name: str) -> list[Row]:
    """Return a sheet's cells, with the text of a merged cell in each one that it covers."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in ods
        sheet, merged = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.total_height * sheet.total_width > MAX_CELLS:
        raise InputError(f"sheet {sheet.name!r} spans more than {MAX_CELLS:,} cells; save it as CSV")
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    for (top, left), (bottom, right) in merged:
        for row in rows[top : bottom + 1]:
            if left < len(row):
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return rows


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return spell_number(cell)
    if isinstance(cell, datetime) and cell.microsecond:
        # A time is kept as a fraction of a day, and one made by a formula falls a little short of its second.
        return str((cell + timedelta(seconds=0.5)).replace(microsecond=0))
    return cell.value if isinstance(cell, CellError) else str(cell)
