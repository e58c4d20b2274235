"""The hub's objects in memory, and the part of them that one user may see.

view         One user's objects. It is all that a page can see.
rights       What a user may read, and when the API server is asked again.
answers      What the API server has said of those rights, and what to ask it next.
reviews      One question to the API server about a user's rights.
feed         Keeps the store current by list and watch, and notices an outage.
leader       Whether a hub leads, and so keeps status current.
store        The objects of all users, with their indexes.
coverage     Which kinds are followed in which namespaces.
summary      The small form in which a release stays in memory.
withholding  Removes what may be secret, and what a cluster says of other namespaces.
glance       What lists need of every object in order to filter, sort and search.
per_object   Works something out once for each version of an object.
tones        The few classes of state that every screen shows alike.
"""
