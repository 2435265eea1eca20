"""Check a proof file: print its claim and exit with 0, or name its first failure and exit with 1."""

import argparse
import sys

from .archive import read_records
from .claim import check
from .rounding import Failure

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("proof", help="a zip file, as convexrelu verify --proof writes it")
    try:
        print(check(read_records(parser.parse_args().proof)), "proven", sep="\n")
    except (Failure, MemoryError) as failure:
        sys.exit(f"not proven: {ascii(str(failure) or 'there is not enough memory')[1:-1]}")
