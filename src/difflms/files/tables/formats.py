"""Opens a file as tables, by its ending."""

import csv
import io
import re
import warnings
import zipfile
from contextlib import suppress

from difflms.files.tables.delimited import NoTable, TextSheet
from difflms.files.tables.sheet import FrameSheet, Sheet
from difflms.files.tables.sources import File, reading, require_room, utf8

_EXCEL = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
_TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".asc", ".log", "")
_PROSE = re.compile(r"read.?me|licen[cs]e|copying|citation|changelog", re.I)


def may_be_table(file: File) -> bool:
    """Whether a file that merely lies in a folder or archive is worth opening."""
    return file.suffix in (*_EXCEL, *_PARQUET, *_TEXT) and not _PROSE.search(file.plain.name)


def open_sheets(file: File) -> list[Sheet]:
    """The table in a file, or those on the worksheets of a workbook."""
    data, stem = file.load(), file.plain.stem
    if file.suffix in _EXCEL:
        with reading(file.name, "an Excel workbook"):
            return _worksheets(file, data)
    if file.suffix in _PARQUET:
        import pyarrow as pa
        import pyarrow.parquet

        with reading(file.name, "Parquet"):
            stored = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
            require_room(file.name, 8 * stored.metadata.num_rows * stored.metadata.num_columns)
            return [FrameSheet(file.name, stem, stored.read().to_pandas())]
    return [TextSheet(file.name, stem, utf8(data))]


def _worksheets(file: File, data: bytes) -> list[Sheet]:
    """Worksheets go through text, so that titles, remarks and numbers stored as words are treated alike."""
    import openpyxl

    require_room(file.name, sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    texts = {}
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no data
        for page in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            page.reset_dimensions()
            rows = [["" if cell is None else " ".join(str(cell).split()) for cell in row] for row in page.values]
            width, out = max(map(len, rows), default=0), io.StringIO()
            csv.writer(out, "excel-tab", lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
            if out.getvalue().strip():
                texts[page.title] = out.getvalue().encode()
    sheets: list[Sheet] = []
    for title, text in texts.items():
        name, stem = (f"{file.name}, sheet {title!r}", title) if len(texts) > 1 else (file.name, file.plain.stem)
        with suppress(NoTable):
            sheets.append(TextSheet(name, stem, text, "\t"))
    if not sheets:
        raise NoTable(f"{file.name}: is empty")
    return sheets
