import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from rtamt.audio.decoding import read_recording
from rtamt.demo import DEMO_AUDIO
from rtamt.midi.reader import read_note_table
from tests.support.jack_server import JackServer
from tests.support.piano import JackTestClient
from tests.support.pipewire_server import PipeWireServer
from tests.support.pulse_server import PulseServer

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolate_user_environment(tmp_path_factory, monkeypatch):
    """No test touches the user's takes, settings, sound servers or system bus."""
    for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp("user")))
    monkeypatch.setenv("JACK_DEFAULT_SERVER", "rtamt-absent")
    monkeypatch.setenv("PIPEWIRE_REMOTE", "rtamt-absent")
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path_factory.getbasetemp()}/absent")
    monkeypatch.setenv(
        "DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path_factory.getbasetemp()}/absent"
    )


def _run_server(server, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def jack(monkeypatch):
    yield from _run_server(JackServer(), monkeypatch)


@pytest.fixture
def pulse(monkeypatch):
    with tempfile.TemporaryDirectory() as directory:  # short enough for a socket's path
        yield from _run_server(PulseServer(Path(directory)), monkeypatch)


@pytest.fixture
def pipewire(monkeypatch):
    with tempfile.TemporaryDirectory() as directory:
        yield from _run_server(PipeWireServer(Path(directory)), monkeypatch)


@pytest.fixture
def piano(jack):
    piano = JackTestClient(jack)
    yield piano
    piano.close()


@pytest.fixture(scope="session")
def demo_samples():
    """The demo recording, mono at 16 kHz."""
    return read_recording(DEMO_AUDIO)[0]


@pytest.fixture(scope="session")
def demo_labels():
    return read_note_table(DEMO_AUDIO.with_suffix(".mid"))
