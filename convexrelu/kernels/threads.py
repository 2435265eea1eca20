"""Run independent tasks side by side. Callers cut the tasks, so no result depends on who ran them."""

import contextvars
import sys
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import takewhile

from .clock import collect, run_on_worker


class Workers:
    """`n_jobs` is as in joblib, which is imported only if it matters."""

    def __init__(self, n_jobs: int | None) -> None:
        self.n_jobs = n_jobs
        self._alone = n_jobs == 1 or (n_jobs is None and "joblib" not in sys.modules)

    @cached_property
    def threads(self) -> int:
        if self._alone:
            return 1
        import joblib

        return min(int(joblib.effective_n_jobs(self.n_jobs)), joblib.cpu_count())

    @cached_property
    def _helpers(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.threads - 1)

    def share[Task, Result](
        self, run: Callable[[Task], Result], tasks: Sequence[Task], stop: Callable[[], bool] = bool
    ) -> list[Result]:
        """The results, in order, of the tasks begun before `stop`, on this thread and its helpers.

        Tasks can be shorter than joblib takes to notice a result, so these threads are our own.
        """
        if len(tasks) < 2 or self.threads == 1:
            return [run(task) for task in takewhile(lambda _: not stop(), tasks)]
        waiting, results = enumerate(tasks), {}

        def work() -> None:
            while not stop() and (taken := next(waiting, None)):
                results[taken[0]] = run(taken[1])

        count = min(self.threads, len(tasks)) - 1
        helpers = [self._helpers.submit(contextvars.copy_context().run, work) for _ in range(count)]
        try:
            work()
        finally:
            deque(waiting, 0)  # after Ctrl-C the helpers finish the task in hand, and take no other
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        return [results[k] for k in range(len(results))]

    def distribute[Task, Result](
        self, run: Callable[[Task], Result], tasks: Sequence[Task], stop: Callable[[], bool]
    ) -> list[Result]:
        """As `share`, but on the joblib backend that the user chose, if that is not threads."""
        if self._alone or len(tasks) < 2:
            return self.share(run, tasks, stop)
        import joblib

        if getattr(joblib.parallel.get_active_backend(prefer="threads")[0], "uses_threads", False):
            return self.share(run, tasks, stop)
        calls = (joblib.delayed(run_on_worker)(run, task) for task in takewhile(lambda _: not stop(), tasks))
        # A read-only array would be a new signature, and compile again.
        return collect(joblib.Parallel(self.n_jobs, prefer="threads", batch_size=1, mmap_mode="c")(calls))
