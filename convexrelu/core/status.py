"""Why a fit stopped."""

from enum import StrEnum


class Status(StrEnum):
    """Why a fit stopped. How good it is, is its `gap`."""

    CONVERGED = "converged"
    BUDGET = "budget"
    TIME_LIMIT = "time limit"
    INTERRUPTED = "interrupted"
    PRECISION = "precision"
    FAILED = "failed"
