"""The entry point of the backend process."""

import logging
from multiprocessing.connection import Connection

from rtamt.playback.take_audio import TakeAudio
from rtamt.utils.log_file import configure_logging
from rtamt.utils.signals import SignalHandler

_logger = logging.getLogger(__name__)


def run_backend(connection: Connection, verbose: bool, audio: TakeAudio) -> None:
    """Serve the commands from `connection`. `verbose` is passed to `configure_logging`."""
    with SignalHandler() as signals:
        configure_logging(verbose)
        try:
            from rtamt_gui.backend.main_loop import run_worker  # never loaded in the UI process

            run_worker(connection, signals, audio)
        except Exception:
            _logger.exception("Unexpected exception ended the backend process")
            raise
