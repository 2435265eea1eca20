"""Other libraries' networks as plain arrays, and back."""
