"""The commands that take a cluster out of service: `cluster drain`, `detach` and `uncordon`.

commands   Declares them.
survey     Works out what is on a cluster, who needs it, and the order of deletion. It is pure.
view       Turns a survey into lines. It is pure.
steps      Reads the hub, asks, cordons the cluster, and deletes its releases.
"""
