"""Run a proof on a Dask cluster, and get the very certificate that threads give.

Needs `pip install "dask[distributed]"`. Give `Client` a scheduler's address to use other machines. Each
needs the same release of convexrelu.
"""

import numpy as np
from dask.distributed import Client, get_task_stream
from joblib import parallel_config
from sklearn.datasets import load_diabetes

import convexrelu as cr

if __name__ == "__main__":  # the workers of a local cluster import this file
    X, y = (part[:120] for part in load_diabetes(return_X_y=True))
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()
    X /= np.linalg.norm(X, axis=1).max()

    threads = cr.fit(X, y, 1e-2, n_jobs=2)
    with (
        Client(n_workers=2, threads_per_worker=1, dashboard_address=None),
        get_task_stream() as stream,
        parallel_config(backend="dask"),
    ):
        cluster = cr.fit(X, y, 1e-2, n_jobs=-1)

    print(f"threads: {threads}\n         {threads.certificate}")
    print(f"cluster: {cluster}\n         {cluster.certificate}")
    print(f"The cluster ran {len(stream.data)} tasks.")
    same = np.array_equal(threads.certificate.dual, cluster.certificate.dual) and all(
        getattr(threads.certificate, name) == getattr(cluster.certificate, name)
        for name in ("polar_bound", "work")
    )
    print("The same certificate:", same)
