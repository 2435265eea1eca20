"""Finding the optimum. Everything here only proposes: a fault costs time or accuracy, never truth."""
