"""The trusted core: checks that no network's objective is below a claimed bound.

It imports only NumPy and the standard library, so this folder can be copied anywhere and run there:

    python -m checker proof.zip

Read it in this order. Each module derives its rule, with its rounding.

    rounding                   the model of arithmetic
    losses, instance           what is minimised; the objective of a network
    free_terms, bound          from a dual vector U and a P ≥ polar(U) to the lower bound
    polar, presolve            from P to problems with one output, on simplified rows
    line, tree                 how those are proven: by a scan, or by a tree whose nodes
    frame, boxes, leaves       are closed as boxes of directions,
    cancellation               or by samples that cancel each other
    claim, archive             the whole claim, and the file that holds it

A proof holds only choices, and any choice is safe: a bad one makes a check fail. Every check is written
so that a NaN fails it, and every array of a proof comes in through `rounding.read`.
"""
