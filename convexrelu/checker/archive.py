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
MOST_RECORD_BYTES = 2 << 30


def write_records(file: IO[bytes], records: Iterable[Record]) -> Generator[Record, None, None]:
    """Pass the records on, writing each to `file` on the way."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, record in enumerate(records):
            for name, value in record.items():
                with archive.open(f"{number}/{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, np.asarray(value), (1, 0), allow_pickle=False)
            yield record


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    with archive.open(member) as file:
        require(np.lib.format.read_magic(file) == (1, 0), f"{member.filename!r} is of an unknown version")
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        size = math.prod(shape) * dtype.itemsize
        require(
            dtype.kind in "fiuU" and 0 <= size <= member.file_size,
            f"{member.filename!r} is not a plain array",
        )
        array = np.frombuffer(file.read(size + 1), dtype).reshape(shape, order="F" if by_column else "C")
    # The rules' allowances assume float64 throughout.
    return (
        array if dtype.kind == "U" else array.astype(float if dtype.kind == "f" else np.int64, casting="safe")
    )


def read_records(path: Any) -> Iterator[Record]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            require(len(members) <= MOST_ARRAYS, f"the file has over {MOST_ARRAYS:,} arrays")
            records = [list(group) for _, group in groupby(members, lambda each: each.filename.split("/")[0])]
            largest = max(sum(member.file_size for member in record) for record in records)
            require(largest <= MOST_RECORD_BYTES, f"a record has over {MOST_RECORD_BYTES:,} bytes")
            for record in records:
                yield {each.filename.split("/")[-1][:-4]: _read_array(archive, each) for each in record}
    except Failure:
        raise
    except Exception as error:  # a damaged archive can raise almost anything
        raise Failure(f"the file cannot be read as a proof ({type(error).__name__}: {error})") from error
