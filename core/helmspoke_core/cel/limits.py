"""What one evaluation may use."""

CPU_SECONDS = 1.0
"""CPU time, and not time on the clock, so that a busy machine fails no expression."""
MEMORY_BYTES = 256 * 2**20
"""The worker's whole address space. Python and the library take a quarter of it."""
ITERATIONS = 10_000
"""The steps of all macros together, such as `all` and `map`. The library fixes this number."""
INPUT_BYTES = 4 * 2**20
"""The variables that the expression names, as JSON."""
RESULT_BYTES = 2**20
"""The result, as JSON."""
