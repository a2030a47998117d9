"""Opens a file, gzipped or not, and reads no more of it at once than memory is sure to hold."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from penchant.errors import Invalid

MOST_WHOLE_BYTES = 256 * 2**20
MOST_LINE_CHARACTERS = 16 * 2**20
_MOST_UNZIPPED_BYTES = 2**30
_USE_A_STREAM = "Save it as CSV, JSON Lines or plain Parquet, which may have any size."


def ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def opened(path: Path, encoding: str | None = None) -> Iterator[IO[Any]]:
    """As text if an encoding is given."""
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            yield io.TextIOWrapper(file, encoding, newline="") if encoding else file  # type: ignore[misc]
    except UnicodeError as error:
        raise Invalid(
            f"{path.name} is not {str(encoding).removesuffix('-sig').upper()} text. Save it as UTF-8, "
            "or name its encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Invalid(f"{path.name} is not a whole gzip file ({error}).") from error


def lines(path: Path, encoding: str) -> Iterator[str]:
    with opened(path, encoding) as file:
        for n, line in enumerate(iter(partial(file.readline, MOST_LINE_CHARACTERS + 1), ""), 1):
            if len(line) > MOST_LINE_CHARACTERS:
                raise Invalid(
                    f"{path.name}, line {n}: it has over {MOST_LINE_CHARACTERS:,} characters. "
                    "Put each record on a line of its own. Nothing was stored."
                )
            yield line


def whole(path: Path, encoding: str | None = None) -> Any:
    """Its text if an encoding is given, else its bytes."""
    with opened(path) as file:
        file.seek(MOST_WHOLE_BYTES)  # keeps nothing, so a refusal takes no memory
        if file.read(1):
            raise Invalid(f"{path.name} holds over {MOST_WHOLE_BYTES >> 20} MiB. {_USE_A_STREAM}")
    with opened(path, encoding) as file:
        return file.read()


def workbook(path: Path) -> io.BytesIO:
    file = io.BytesIO(whole(path))
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(file) as parts:  # .xls is no zip file
        if sum(part.file_size for part in parts.infolist()) > _MOST_UNZIPPED_BYTES:
            raise Invalid(f"{path.name} unpacks to over {_MOST_UNZIPPED_BYTES >> 30} GiB. {_USE_A_STREAM}")
    file.seek(0)
    return file
