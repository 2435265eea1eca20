"""Branch and bound over boxes of directions: any number of rows, and few features."""
