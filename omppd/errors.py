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
    """A tool failed and `text` is its own explanation. A negative status is the signal that killed it."""

    def __init__(self, text: str, status: int) -> None:
        super().__init__(text)
        self.status = status

    def render(self) -> str:
        return self.text


class Interrupted(BaseException):
    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def reported(work: "Callable[[], int]", refusal_status: int = 1) -> int:
    """The exit status of `work`, whose failure becomes a message and never a traceback."""
    try:
        return work()
    except Refusal as refusal:
        message, status = refusal.render(), refusal_status if refusal.status == 1 else refusal.status
    except BrokenPipeError:
        message, status = "", -_signal.SIGPIPE
    except OSError as error:
        message, status = (
            f"omppd: error: {f'{error.filename}: ' if error.filename else ''}{error.strerror}\n",
            refusal_status,
        )
    except RecursionError:
        message, status = "omppd: error: the source nests deeper than the limit that omppd can follow\n", refusal_status
    except KeyboardInterrupt:
        message, status = "", -_signal.SIGINT
    except Interrupted as interruption:
        message, status = "", -interruption.signal_number
    sys.stderr.buffer.write(os.fsencode(message))
    sys.stderr.flush()
    if status < 0:
        # End as the child did, so that make and the shell see the same signal.
        if -status != _signal.SIGKILL:
            _signal.signal(-status, _signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    return status if status >= 0 else 128 - status
