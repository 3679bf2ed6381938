"""The backend's main loop, which passes commands to the worker and saves the take on exit."""

import sys
from contextlib import suppress
from multiprocessing.connection import Connection

from rtamt.errors import RtamtError
from rtamt.playback.take_audio import TakeAudio
from rtamt.utils.signals import SignalHandler
from rtamt_gui.backend.error_text import format_error
from rtamt_gui.backend.message_queue import MessageQueue
from rtamt_gui.backend.messages import (
    SAVE_FAILED_STATUS,
    CommandType,
    ErrorMessage,
    WaitingForStorage,
)
from rtamt_gui.backend.takes import TakeManager
from rtamt_gui.backend.worker import Worker

_IDLE_TIMEOUT_S = 0.5


def run_worker(connection: Connection, signals: SignalHandler, audio: TakeAudio) -> None:
    """Run until `CommandType.QUIT`, a signal or the end of the UI process; then save the take."""
    message_queue = MessageQueue(connection)
    try:
        settings_command, restore = connection.recv()
        worker = Worker(settings_command, message_queue.post, restore, audio)
    except EOFError:
        return
    except RtamtError as error:
        connection.send([ErrorMessage(format_error(error))])
        sys.exit(1)
    is_ui_alive = True
    try:
        while not signals.stop_requested:
            if connection.poll(_IDLE_TIMEOUT_S if worker.is_idle else 0):
                if (command := connection.recv()) is CommandType.QUIT:
                    break
                worker.handle_command(command)
            worker.run_step()
            message_queue.flush()
            signals.suspend_if_requested(before_suspend=worker.session.send_panic)
    except EOFError, ConnectionError:
        is_ui_alive = False
    finally:
        worker.close()
        # If the UI crashed, a complete journal is left for the next start to recover.
        if is_ui_alive or worker.takes.recorder.storage_error:
            _save_before_exit(worker.takes, message_queue)


def _save_before_exit(takes: TakeManager, message_queue: MessageQueue) -> None:
    def print_error(message: object) -> None:
        with suppress(OSError):  # the terminal may be closed
            print(message, file=sys.stderr, flush=True)

    def report_wait(message: str) -> None:
        message_queue.post(WaitingForStorage())
        message_queue.flush()
        print_error(message)

    try:
        takes.recorder.save_before_exit(report_wait)
    except RtamtError as error:
        print_error(error)
        sys.exit(SAVE_FAILED_STATUS)
