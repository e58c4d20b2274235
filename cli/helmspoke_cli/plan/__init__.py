"""`helmspoke plan`: what some changes on the hub would do to each cluster.

command    Declares it.
subject    Checks the arguments, and reads the files.
gather     Works out the proposals, with `prune` and the pure rules in `proposals`.
ask        Creates the ReleasePlans, and waits for them. `progress` shows the wait.
result     Merges the answers into one `Plan`. It is pure.
views      Turn a `Plan` into text, Markdown or JSON. They are pure.
"""
