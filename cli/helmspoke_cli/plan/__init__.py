"""`helmspoke plan`: what some changes on the hub would do to each cluster.

`command` declares it. `gather` and `prune` work out what the arguments propose, with the pure rules
in `proposals`. `ask` creates the ReleasePlans and waits for them, and `progress` shows the wait.
`result` merges the answers into one `Plan`, which `views` turns into text, Markdown or JSON.
"""
