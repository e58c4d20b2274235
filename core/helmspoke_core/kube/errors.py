"""The error of a request to an API server."""

from helmspoke_core.faults import UserError


class KubeError(UserError):
    """A request to the API server failed.

    `status` is the HTTP status, or 0 if the API server did not answer. `retry_after` is the number
    of seconds for which the server asked to be left alone.
    """

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
