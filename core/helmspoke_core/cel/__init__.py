"""CEL expressions, as users write them in `healthCheckExprs`, `readyExpr` and `produces`.

The library is native code: an evaluation can't be interrupted, and can allocate without bound. So
it runs in a process of its own, which the kernel limits, and no service evaluates a user's
expression by itself.

    evaluator   What a service calls. Tenants take turns.
    connection  Starts the worker, talks to it, and ends it.
    worker      The worker's entry point and its limits.
    language    The library, its extensions, and the conversion of values.
    errors      Why an expression has no result, in words that quote no data.
    limits      What one evaluation may use.
"""

from helmspoke_core.cel.errors import ErrorKind, ExpressionError, Unavailable
from helmspoke_core.cel.evaluator import Evaluator

__all__ = ["ErrorKind", "Evaluator", "ExpressionError", "Unavailable"]
