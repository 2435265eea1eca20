"""Every speed benchmark, one after the other: python -m benchmarks"""

import os
import subprocess
import sys

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

for name in ("peers", "gradient narrow", "gradient wide", "gradient classes", "fits", "interfaces"):
    print(f"\n## {name}", flush=True)
    subprocess.run(
        [sys.executable, "-m", *f"benchmarks.{name}".split()], env=os.environ | ONE_THREAD, check=True
    )
