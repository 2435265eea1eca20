"""Sliding: move all the neurons at once, by L-BFGS on rounded kinks, in float32 matrix products."""
