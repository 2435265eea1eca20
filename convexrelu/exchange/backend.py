"""torch, or a message that says how to get it."""

try:
    import torch
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "this needs PyTorch, an optional extra of convexrelu; install it with: pip install torch",
        name="torch",
    ) from None

__all__ = ["torch"]
