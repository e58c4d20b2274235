"""The lifecycle of a release that someone has rolled back by hand, until it is resumed.

It has the same steps as the usual one, but no inputs: it reads only Helm's records. So it works
while a source is down, or no longer has what the earlier revision was made from.
"""
