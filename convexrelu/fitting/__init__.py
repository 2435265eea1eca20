"""The entry points that fit, and the one loop behind them: solve, prove, resume."""
