"""A child process that loads PortAudio: the parent's handle, and the child's setup and exit."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from rtamt.errors import RtamtError
from rtamt.utils.processes import start_child_process

NO_RESPONSE_MESSAGE = "The audio system does not respond. Try again, or restart the computer."
OPEN_TIMEOUT_S = 20.0
CLOSE_TIMEOUT_S = 2.0


class PortAudioProcess:
    """The parent's handle to a process whose `target` uses `run_as_portaudio_process`."""

    def __init__(self, target: Callable[..., None], *arguments: object) -> None:
        self._process, self._pipe = start_child_process(target, *arguments)

    def poll(self, timeout_s: float) -> bool:
        """Wait up to `timeout_s` seconds, and return whether `receive` would not block."""
        with suppress(OSError):  # on Windows; `receive` reports the broken pipe
            return self._pipe.poll(timeout_s)
        return True

    def receive(self) -> Any:
        """Return the next message, or raise it if it is an error. Raise `EOFError` after exit."""
        try:
            message = self._pipe.recv()
        except OSError as error:
            raise EOFError from error
        if isinstance(message, RtamtError):
            raise message
        return message

    def close(self) -> None:
        self._pipe.close()
        self._process.join(CLOSE_TIMEOUT_S)
        self._process.kill()
        self._process.join()


def query_in_child_process[Item](query: Callable[[], list[Item]]) -> list[Item]:
    """Return `query()` from a new process. Raise `RtamtError` if it fails or hangs."""
    with closing(PortAudioProcess(_send_query_result, query)) as process, suppress(EOFError):
        if process.poll(OPEN_TIMEOUT_S):
            return list(process.receive())
    raise RtamtError(NO_RESPONSE_MESSAGE)


@contextmanager
def run_as_portaudio_process(pipe: Connection) -> Iterator[None]:
    """Send an `RtamtError` through `pipe`, and make sure that the process exits afterwards."""
    for signal_name in ("SIGTERM", "SIGHUP"):
        signal.signal(getattr(signal, signal_name, signal.SIGTERM), lambda *_: sys.exit())
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # ALSA and JACK print diagnostics there
    os.environ.setdefault("JACK_NO_START_SERVER", "1")
    try:
        yield
    except RtamtError as error:
        with suppress(OSError):
            pipe.send(error)
    except OSError, EOFError:
        pass  # the parent closes the pipe to stop this process
    finally:
        pipe.close()
        # Exiting without cleanup stalls a JACK server, but PortAudio's cleanup can hang.
        exit_timer = threading.Timer(CLOSE_TIMEOUT_S, os._exit, [0])
        exit_timer.daemon = True
        exit_timer.start()


def _send_query_result(pipe: Connection, query: Callable[[], object]) -> None:
    with run_as_portaudio_process(pipe):
        pipe.send(query())
