"""One release's life in the target cluster: observe, decide, act, and observe again.

`loop` runs these steps. `observe` reads, `decide` chooses and is pure, and `actions` change the
cluster. `status` turns the last observation into conditions.
"""
