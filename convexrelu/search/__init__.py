"""The searches that prove a bound P on the polar value of a dual vector.

A fit trusts them, so each closes a node only by a check that allows for its own rounding. They can also
write down their choices, from which `checker` proves the same bound without trusting them. Throughout:

- Heuristics choose, and a short check proves.
- A node is closed only when a comparison `bound + allowance <= threshold` is true, so a NaN fails.
- Running out of anything leaves nodes open, and a threshold with open nodes is not proven.
"""
