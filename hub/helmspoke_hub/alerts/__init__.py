"""Alerts: what is said about failures, approvals and rollbacks, when, and until it has arrived.

These are shared by all Alerts, and know nothing of any:

    objects    The read model's objects, from the hub's cache.
    model      A problem, and its topics.
    problems   What is wrong with one object, or waits for a person there.
    findings   Each troubled object, with the root cause of its wait.
    endings    Whether a problem is over, and how it ended.

These decide for one Alert, and are pure:

    coverage   Which objects it tells about, and which it may see.
    survey     The problems that it tells about now.
    journal    Its open incidents and unsent messages.
    incidents  Groups problems into incidents, and says when each opens and closes.
    remedies   What a message says to do, and to run.
    messages   The words.
    status     Its status.
    plan       One decision, made of all those.

`store` keeps a journal in a Secret, `runner` delivers its messages, `metrics` counts them, and
`controller` runs it all.
"""
