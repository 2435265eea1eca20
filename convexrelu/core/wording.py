"""A problem in words. Every report states all that changes its claim."""

from .problem import Problem, Settings


def describe_goal(settings: Settings) -> str:
    if settings.kind == "penalised":
        return f"{settings.loss.replace('_', ' ')} loss with weight decay, lam = {settings.lam:.6g}"
    if settings.kind == "constrained":
        return f"least squared error with path norm at most {settings.max_norm:.6g}"
    return f"least path norm that meets every row{' with a margin of 1' * settings.classifies}"


def describe_terms(settings: Settings) -> str:
    biases = "no" if not settings.bias else "free" if settings.free_biases else "penalised"
    terms = f"{settings.intercept or 'no'} intercept, {'free' if settings.skip else 'no'} linear term"
    limit = f", at most {settings.max_inputs} feature(s) a neuron" if settings.max_inputs else ""
    return f"{terms}, {biases} hidden biases{limit}"


def describe(problem: Problem) -> str:
    weights, rows = problem.sample_weight, f"{len(problem.y):,} rows"
    if weights is None:
        rows += " of equal weight"
    else:
        positive = weights[weights > 0]
        span = f"from {positive.min():.3g} to {positive.max():.3g}"
        rows += f" with sample weights: {len(positive):,} positive, {span}"
    return f"{describe_goal(problem.settings)}; {describe_terms(problem.settings)}; {rows}"
