"""A proof file is a zip of NumPy arrays, named RECORD/FIELD.npy, in the order of the records.

Only arrays of numbers and text are read, so nothing in the file runs. Sizes are checked before any data is.
"""

import math
import zipfile
from collections.abc import Generator, Iterable, Iterator
from itertools import groupby
from typing import IO, Any

import numpy as np

from .rounding import Failure, Record, require

MOST_ARRAYS = 5_000_000
MOST_RECORD_BYTES = 2 << 30  # with every number as 8 bytes


def _require_limits(archive: zipfile.ZipFile, size: int) -> None:
    require(len(archive.infolist()) <= MOST_ARRAYS, f"the file has over {MOST_ARRAYS:,} arrays")
    require(size <= MOST_RECORD_BYTES, f"a record has over {MOST_RECORD_BYTES:,} bytes")


def write_records(file: IO[bytes], records: Iterable[Record]) -> Generator[Record]:
    """Pass the records on, writing each to `file` on the way."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, record in enumerate(records):
            for name, value in record.items():
                with archive.open(f"{number}/{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(value), (1, 0), allow_pickle=False)
            _require_limits(archive, 8 * sum(map(np.size, record.values())))
            yield record


def _read_record(archive: zipfile.ZipFile, members: Iterable[zipfile.ZipInfo]) -> Record:
    record, size = {}, 0
    for member in members:
        name = member.filename
        # The other methods unpack without a limit.
        require(member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), f"{name} is not deflated")
        with archive.open(member) as file:
            require(np.lib.format.read_magic(file) == (1, 0), f"{name} is of an unknown version")
            shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
            require(dtype.kind in "fiU" and min(shape, default=0) >= 0, f"{name} is not a plain array")
            size += math.prod(shape) * max(dtype.itemsize, 8)
            _require_limits(archive, size)
            data = file.read(math.prod(shape) * dtype.itemsize + 1)  # at its end, the checksum is compared
        array = np.frombuffer(data, dtype).reshape(shape, order="F" if by_column else "C")
        record[name.partition("/")[2].removesuffix(".npy")] = array.item() if dtype.kind == "U" else array
    return record


def read_records(path: Any) -> Iterator[Record]:
    try:
        with zipfile.ZipFile(path) as archive:
            for _, members in groupby(archive.infolist(), lambda member: member.filename.partition("/")[0]):
                yield _read_record(archive, members)
    except Exception as error:  # a damaged archive can raise almost anything
        raise Failure(f"the file cannot be read as a proof: {str(error) or type(error).__name__}") from error
