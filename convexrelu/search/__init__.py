"""The trusted core: lower bounds that hold despite rounding.

For a dual vector u, polar(u) is the largest |Σ_i u_i relu(z_i·w)| over unit neurons w. `bound` turns any
P ≥ polar(u) into a bound on the optimum. `polar` simplifies the rows, and `line`, `boxes` or `samples`
proves a P for them. Throughout:

- Heuristics choose, and a short check proves. Each check's rounding analysis is in its module.
- A node is discarded only when a comparison `bound + allowance <= threshold` is true, so a NaN fails.
- Running out of anything leaves nodes open, and a threshold with open nodes is not proven.
"""
