"""Branch and bound in which negative samples cancel positive ones: any number of features."""
