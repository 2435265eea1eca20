"""What is minimised: the problem, its losses, the network, and the validation of input."""
