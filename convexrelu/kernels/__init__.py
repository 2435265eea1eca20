"""What compiled code stands on: the numba decorators, vector lanes, threads and the budget."""
