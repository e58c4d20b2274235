"""What a user can do: each action asks first, and then acts with the user's own rights.

    handlers    GET shows an action's question, and POST does what was confirmed.
    once        Keeps a confirmation that is sent twice from acting twice.
    question    What a question consists of.
    rights      The right that an action needs, and the role that has it.
    reach       The clusters that an action reaches.

`approving`, `deleting`, `reconciling`, `rolling_back` and `suspending` put the questions. What is
decided and written is the work of the commands, in `operate` and `revisions`.
"""

from helmspoke_cli.console.actions import handlers

ROUTES = (handlers.routes,)
