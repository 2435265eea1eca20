"""The convex program as the literature states it: activation patterns, and the cone program over them."""
