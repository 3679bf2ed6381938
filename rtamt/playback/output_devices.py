"""List the sound outputs, and find one by name. Only a child process may import PortAudio."""

from typing import Any

from rtamt.errors import RtamtError
from rtamt.live.portaudio_process import query_in_child_process


def list_output_names() -> list[str]:
    """Return the outputs that a new process finds; none if the sound system fails or hangs."""
    try:
        return query_in_child_process(_query_output_names)
    except RtamtError:
        return []


def import_sounddevice() -> Any:
    try:
        import sounddevice
    except Exception as error:  # the import starts PortAudio
        raise RtamtError(
            "The sound system did not start. Restart it; on Debian, install libportaudio2."
        ) from error
    return sounddevice


def find_output_indices(name: str | None) -> list[int]:
    """Return the PortAudio devices to try, in order, for the output `name` or for the default."""
    if name is not None:
        return [device["index"] for device in _query_outputs() if device["name"] == name]
    sounddevice = import_sounddevice()
    # JACK holds the sound card that is ALSA's default, so each host API's default is tried.
    defaults = [host_api["default_output_device"] for host_api in sounddevice.query_hostapis()]
    return [i for i in dict.fromkeys([sounddevice.default.device[1], *defaults]) if i >= 0]


def _query_outputs() -> list[dict[str, Any]]:
    """Windows lists each output under every host API, so only the default one and JACK count."""
    sounddevice = import_sounddevice()
    host_apis = sounddevice.query_hostapis()
    return [
        device
        for device in sounddevice.query_devices()
        if device["max_output_channels"]
        and (
            device["hostapi"] == sounddevice.default.hostapi
            or "JACK" in host_apis[device["hostapi"]]["name"]
        )
    ]


def _query_output_names() -> list[str]:
    return list(dict.fromkeys(device["name"] for device in _query_outputs()))
