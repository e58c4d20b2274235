"""Who the user is, and the guards against other sites."""
