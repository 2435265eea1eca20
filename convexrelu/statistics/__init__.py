"""Statistics on top of single fits: paths, constraints, cross-validation and the theory's schedules."""
