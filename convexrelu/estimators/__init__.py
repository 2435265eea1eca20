"""scikit-learn estimators. They scale the data first, and `lam` refers to the scaled problem."""
