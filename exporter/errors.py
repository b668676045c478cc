"""The one error that the command shows to its user."""


class UserError(Exception):
    """A failure that the user can fix. It ends the command with one line and status 1."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}.")
        self.cause = cause
        self.remedy = remedy


def one_line(text: str, most: int = 300) -> str:
    """Another program's words, made fit to be quoted in a message."""
    return " ".join(text.split())[:most].rstrip(".")
