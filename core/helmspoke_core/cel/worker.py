"""The process that evaluates expressions. It ends when its input does, or at a limit.

It writes an empty line when it is ready. Then it answers each line of JSON with one:

    {"expression": ..., "variables": ...}     Without variables, only the syntax is checked.
    {"seconds": ..., "value": ...}            Or "kind" and "message" in place of "value".
"""

import json
import os
import resource
import signal
import sys
import time

from helmspoke_core.cel import language, limits
from helmspoke_core.cel.errors import ExpressionError, too_costly, too_deep


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_AS, (limits.MEMORY_BYTES, limits.MEMORY_BYTES))
    # With no handler, the timer's signal ends the process even inside native code.
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    # From here on nobody reads standard error, and what the library writes there may quote data.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    print(flush=True)
    try:
        for line in sys.stdin.buffer:
            signal.setitimer(signal.ITIMER_PROF, limits.CPU_SECONDS)
            began = time.process_time()
            answer = _answer(line)
            print(json.dumps({**answer, "seconds": time.process_time() - began}), flush=True)
    except MemoryError:
        os.abort()  # As the library does when it can't allocate.


def _answer(line: bytes) -> dict[str, object]:
    try:
        return {"value": _result(line)}
    except ExpressionError as error:
        return {"kind": error.kind, "message": error.message}


def _result(line: bytes) -> object:
    try:
        request = json.loads(line)
        if request["variables"] is None:
            language.parse(request["expression"])
            return None
        value = language.evaluate(request["expression"], request["variables"])
    except RecursionError:
        raise too_deep() from None
    if len(json.dumps(value)) > limits.RESULT_BYTES:
        raise too_costly(f"{limits.RESULT_BYTES >> 20} MiB for its result")
    return value


if __name__ == "__main__":
    main()
