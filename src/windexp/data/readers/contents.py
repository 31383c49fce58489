"""The text of a file, of each sheet of a workbook, or of each file in an archive."""

import lzma
import tarfile
import zipfile
import zlib
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes
from pandas.io.common import get_handle
from python_calamine import CalamineError

from windexp.errors import WindexpError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# Tables have too few letters to tell more encodings apart: a lone degree sign passes for Japanese.
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "latin_1"]
DAMAGED = (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, tarfile.TarError)


def read_text(file: Path) -> str:
    return "\n".join(read_texts(file).values())


def read_texts(file: Path) -> dict[str, str]:
    try:
        if file.suffix.lower() in WORKBOOKS:
            sheets = pd.read_excel(file, None, header=None, dtype=object, na_filter=False, engine="calamine")
            return {
                name: cells.to_csv(header=False, index=False, lineterminator="\n") for name, cells in sheets.items()
            }
        if file.suffix.lower() == ".zip":
            with zipfile.ZipFile(file) as archive:
                names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
                return {name: _decoded(archive.read(name)) for name in names}
        with get_handle(file, "rb", compression="infer", is_text=False) as opened:
            return {file.name: _decoded(opened.handle.read())}
    except OSError as error:
        raise WindexpError(f"{error.strerror or error}. Check the file's name and permissions.") from None
    except (*DAMAGED, CalamineError) as error:
        raise WindexpError(f"not a readable {file.suffix} file ({error}). Export it again.") from None


def _decoded(data: bytes) -> str:
    text = str(from_bytes(data, cp_isolation=ENCODINGS, threshold=1, preemptive_behaviour=False).best() or "")
    return text.replace("\r\n", "\n").replace("\r", "\n")
