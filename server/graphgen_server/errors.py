"""The failures that the server itself raises."""

from collections.abc import Mapping


class StartupError(Exception):
    """The server cannot start. The command prints the message, with no traceback."""


class Unavailable(Exception):
    """The database cannot be reached or written for now. A request gets 503, and a run is tried again."""


class Superseded(Exception):
    """A write came from a run or an edit that no longer holds its thread."""


class Refusal(Exception):
    """An answer of `{"detail": ...}` to a request."""

    def __init__(self, status: int, detail: object, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status, self.detail, self.headers = status, detail, headers


def invalid(detail: str) -> Refusal:
    return Refusal(422, detail)


def not_found(kind: str, name: str) -> Refusal:
    return Refusal(404, f"{kind} {name} not found")
