"""The warning classes that programs filter by name."""

__all__ = [
    "LangGraphDeprecatedSinceV05",
    "LangGraphDeprecatedSinceV10",
    "LangGraphDeprecatedSinceV11",
    "LangGraphDeprecationWarning",
]

Release = tuple[int, int]  # of LangGraph: major and minor


class LangGraphDeprecationWarning(DeprecationWarning):
    """Says that LangGraph gave up a form in the release `since`, and plans to drop it in `expected_removal`."""

    since: Release
    expected_removal: Release

    def __init__(
        self, message: str, *args: object, since: Release | None = None, expected_removal: Release | None = None
    ) -> None:
        """A subclass may give the two releases as class attributes."""
        self.args, self.message = (message, *args), message.rstrip(".")
        if since is not None:
            next_major = since[0] + 1, 0
            self.since, self.expected_removal = since, expected_removal or next_major
        elif not hasattr(self, "since"):
            raise TypeError(f"{type(self).__name__} needs since=(major, minor)")

    def __str__(self) -> str:
        return "{}. Deprecated since LangGraph {}.{}.".format(self.message, *self.since)


class LangGraphDeprecatedSinceV05(LangGraphDeprecationWarning):
    since, expected_removal = (0, 5), (2, 0)


class LangGraphDeprecatedSinceV10(LangGraphDeprecationWarning):
    since, expected_removal = (1, 0), (2, 0)


class LangGraphDeprecatedSinceV11(LangGraphDeprecationWarning):
    since, expected_removal = (1, 1), (3, 0)


class LangGraphDeprecatedSinceV13(LangGraphDeprecationWarning):
    since, expected_removal = (1, 3), (1, 4)
