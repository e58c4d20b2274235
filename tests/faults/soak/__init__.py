"""The soak: seeded random edits and faults on real clusters, for as long as is asked.

    make soak ARGS="--minutes 20 --seed 1"

Each round makes edits before and during one or two faults. Every few rounds it lets the fleet
settle and checks it against a model. A violation is printed with what is needed to fix it, and
the run goes on.
"""
