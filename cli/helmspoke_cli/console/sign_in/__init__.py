"""Who the user is, and the guards against other sites.

For every console:

    guards     Refuses a request that is for another host, or that another site has caused.
    csrf       Refuses a POST that no page of the console has sent, and logs the others.
    responses  The headers of every response, and a page for each failure.
    public     The few routes that need no user.

For one user on localhost, `local` checks the secret token. For a team:

    team       The routes that sign a user in and out.
    attempts   A sign-in that is under way: its state, its nonce and its PKCE verifier.
    provider   The OpenID Connect provider, and `id_token` the check of what it answers.
    identity   The Kubernetes user and groups that a token's claims stand for.
    sessions   Who is signed in, and until when.
"""
