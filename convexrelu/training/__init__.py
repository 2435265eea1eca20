"""Networks trained by gradient descent: importing them, exporting to torch, and measuring them."""
