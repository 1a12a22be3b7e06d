"""Standard output and standard error."""

from omppd.support.errors import write_to


class Console:
    def say(self, text: str) -> None:
        write_to(2, text)

    def print(self, text: str) -> None:
        write_to(1, text)


class Transcript(Console):
    """Holds back what one source's compile says, until it is known to stand and its turn has come."""

    def __init__(self) -> None:
        self.said = ""
        self.printed = ""

    def say(self, text: str) -> None:
        self.said += text

    def print(self, text: str) -> None:
        self.printed += text
