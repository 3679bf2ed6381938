"""Run a live session in a terminal. Every exit path sends the note-offs and saves the take."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from rtamt.cli.status_line import StatusLine
from rtamt.errors import RtamtError
from rtamt.live.journal import Journal
from rtamt.live.session import LiveSession
from rtamt.live.settings import LiveSettings, SessionState
from rtamt.live.take_recorder import TakeRecorder, recover_takes
from rtamt.midi.writers import save_take
from rtamt.notes.take import Revision, Take
from rtamt.options import Format
from rtamt.utils.signals import SignalHandler
from rtamt.utils.write_checks import check_writable

_STEP_TIMEOUT_S = 0.1  # longer than a batch of frames


def run_session_in_terminal(settings: LiveSettings, save_path: Path | None, force: bool) -> None:
    """Run until the source ends or a signal requests a stop.

    Args:
        settings: The input, the MIDI port and the transcription options.
        save_path: Where to save the take. By default, a take from a microphone is saved in the
            takes directory, and a take from a recording is not saved.
        force: Replace an existing `save_path`.
    """
    if save_path:
        Format.from_path(save_path)
        check_writable(save_path, force)
    status_line = StatusLine()
    # A recording can be transcribed again, so it needs no journal.
    recorder = TakeRecorder(None if settings.recording else Journal())

    revisions: list[Revision] = []

    def record_revisions() -> None:
        """Write one step's revisions at once, since each write reopens the journal."""
        if revisions:
            for revision in revisions:
                status_line.add_revision(revision)
            recorder.add(*revisions)
            revisions.clear()

    if not settings.recording:
        _recover_interrupted_takes(status_line)
    needs_port = bool(settings.port) or not (settings.recording or save_path)
    has_connected = False
    with SignalHandler() as signals:
        try:
            with closing(status_line), closing(LiveSession(settings, revisions.append)) as session:
                has_connected = _connect_session(session, signals, needs_port)
                _run_session_loop(session, signals, recorder, status_line, record_revisions)
        finally:
            record_revisions()
            if settings.recording and has_connected and not save_path:
                status_line.print_message(f"Detected {len(recorder.take)} notes.")
            elif has_connected:
                _save_recorded_take(recorder, save_path, force, status_line)


def _connect_session(session: LiveSession, signals: SignalHandler, needs_port: bool) -> bool:
    """Raise if the input or a required port is missing. Return False if interrupted."""
    session.start_listening()
    while session.state is SessionState.CONNECTING and not session.input_error:
        if signals.stop_requested:
            return False
        session.run_step()
    if error := session.input_error or (needs_port and session.output.error):
        raise error
    return True


def _run_session_loop(
    session: LiveSession,
    signals: SignalHandler,
    recorder: TakeRecorder,
    status_line: StatusLine,
    after_step: Callable[[], None],
) -> None:
    while session.state is not SessionState.STOPPED and not signals.stop_requested:
        if status_line.needs_redraw:
            status, storage_error = session.get_status(), recorder.storage_error
            status_line.show(
                status, status.warnings | ({"disk": storage_error} if storage_error else {})
            )
        recorder.retry_journal()
        session.run_step(_STEP_TIMEOUT_S)
        after_step()
        signals.suspend_if_requested(before_suspend=session.send_panic)


def _recover_interrupted_takes(status_line: StatusLine) -> None:
    for result in recover_takes():
        if isinstance(result, RtamtError):
            status_line.print_message(result)
        else:
            status_line.print_message(
                f'A take of {result.note_count} notes was interrupted. It is in "{result.path}".'
            )


def _save_recorded_take(
    recorder: TakeRecorder, save_path: Path | None, force: bool, status_line: StatusLine
) -> None:
    export = partial(_export_take, save_path, force) if save_path else None
    path, note_count = (
        recorder.save_before_exit(status_line.print_message, export),
        len(recorder.take),
    )
    summary = f"{note_count} notes" if note_count else "No piano notes were detected"
    status_line.print_message(f'{summary}. The take is in "{path}".' if path else f"{summary}.")


def _export_take(path: Path, force: bool, take: Take) -> Path:
    check_writable(path, force)
    save_take(take, path)
    return path
