"""The health engine: it judges a release's objects, for the wait of an action and for `Healthy`.

`release.py` is the way in. `rules.py`, `pods.py` and `condition.py` decide, and are pure.
"""
