// Shows an action's question in a dialog, and sends the answer.
