"""What the compiled kernels are built from: the decorator, vector registers, and a QR factorisation."""
