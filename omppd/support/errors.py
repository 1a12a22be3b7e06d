"""How a failure reaches users. Cheap to import: every call comes through here."""

import _signal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Refusal(Exception):
    """omppd cannot do what was asked. `text` names the cause and `notes` give the way out."""

    status = 1

    def __init__(self, text: str, *notes: str) -> None:
        super().__init__(text)
        self.text = text
        self.notes = notes

    def render(self) -> str:
        return f"omppd: error: {self.text}\n" + "".join(f"omppd: note: {note}\n" for note in self.notes)


class ToolFailed(Refusal):
    """A tool failed. `text` is what it said, and `explanation` is what omppd adds.

    A negative status is the signal that killed it.
    """

    def __init__(self, text: str, status: int, explanation: Refusal | None = None) -> None:
        super().__init__(text)
        self.status = status
        self.explanation = explanation

    def render(self) -> str:
        return self.text + (self.explanation.render() if self.explanation else "")


class Interrupted(BaseException):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def write_to(descriptor: int, text: str) -> None:
    """Unbuffered, and with bytes that are not UTF-8 as they came."""
    data = memoryview(text.encode("utf-8", "surrogateescape"))
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            import select

            select.select([], [descriptor], [])
        except OSError as error:
            # A compiler does not fail because its warnings cannot be shown.
            if descriptor != 2 or isinstance(error, BrokenPipeError):
                raise
            return


def _explained(failure: BaseException) -> tuple[str, int]:
    """A message, and an exit status or the negative number of a signal."""
    if isinstance(failure, Refusal):
        return failure.render(), failure.status
    if isinstance(failure, Interrupted):
        return "", -failure.signal_number
    if isinstance(failure, KeyboardInterrupt):
        return "", -_signal.SIGINT
    if isinstance(failure, BrokenPipeError):
        return "", -_signal.SIGPIPE
    if isinstance(failure, OSError):
        place = f"{failure.filename}: " if failure.filename else ""
        return Refusal(f"{place}{failure.strerror}").render(), 1
    if isinstance(failure, RecursionError):
        return Refusal("the source nests deeper than the limit that omppd can follow").render(), 1
    if isinstance(failure, MemoryError):
        return Refusal("out of memory").render(), 1
    if sys.flags.dev_mode or not isinstance(failure, Exception):
        raise failure
    import traceback

    frame = traceback.extract_tb(failure.__traceback__)[-1]
    fault = f"internal fault at {frame.filename}:{frame.lineno}: {type(failure).__name__}: {failure}"
    return Refusal(fault, "this is a bug in omppd; PYTHONDEVMODE=1 shows the whole stack").render(), os.EX_SOFTWARE


def reported(work: "Callable[[], int]", refusal_status: int = 1) -> int:
    """The exit status of `work`, whose failure becomes a message and never a traceback."""
    try:
        return work()
    except BaseException as failure:
        message, status = _explained(failure)
    try:
        sys.stderr.flush()
        write_to(2, message)
    except (OSError, AttributeError):
        pass  # With nobody reading standard error, the status is all that can be told.
    if status >= 0:
        return refusal_status if status == 1 else status
    # End as the child did, so that make and the shell see the same signal.
    return end_by_signal(-status)


def end_by_signal(number: int) -> int:
    """If the signal is blocked, the result is the status that a shell would give for it."""
    if number != _signal.SIGKILL:
        _signal.signal(number, _signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number
