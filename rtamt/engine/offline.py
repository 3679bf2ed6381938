"""Transcribe whole recordings, through the same engine as a microphone."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from rtamt.arrays import Samples
from rtamt.audio.decoding import open_recording
from rtamt.engine.model import ModelSource
from rtamt.engine.transcriber import Transcriber, check_sample_rate, to_mono_samples
from rtamt.errors import RtamtError
from rtamt.notes.take import Take
from rtamt.options import Mode, Options


def transcribe(
    audio: str | PathLike[str] | ArrayLike | None = None,
    mode: Mode | str = Mode.OFFLINE,
    *,
    sample_rate: float | None = None,
    model: ModelSource = None,
    options: Options | None = None,
    on_progress: Callable[[float], None] | None = None,
    path: str | PathLike[str] | None = None,
) -> Take:
    """Return exactly the notes that `mode` would send to a MIDI port for a whole recording.

    Args:
        audio: A file's path, or mono samples as for `Transcriber.push`.
        mode: As for `Transcriber`, like `model` and `options`.
        sample_rate: Of the samples, in Hz. A file declares its own.
        on_progress: Receives fractions from 0 to 1.
        path: An alias of `audio`.
    """
    if (audio is None) == (path is None):
        raise TypeError("transcribe() takes exactly one of audio and path")
    source = path if audio is None else audio

    def transcribe_stream(blocks: Iterable[Samples], rate_hz: float, duration_s: float) -> Take:
        def iterate_blocks(transcriber: Transcriber) -> Iterable[Samples]:
            for block in blocks:
                yield block
                if on_progress and duration_s:
                    on_progress(min(1, transcriber.stream_time_s / duration_s))

        with ThreadPoolExecutor(1) as executor:
            transcriber = Transcriber(
                rate_hz, mode, model=model, options=options, stage1_executor=executor
            )
            return transcribe_blocks(transcriber, iterate_blocks(transcriber))

    if isinstance(source, str | PathLike):
        if sample_rate is not None:
            raise RtamtError("sample_rate is only for an array, since a file declares its own.")
        with open_recording(Path(source)) as recording:
            duration_s = recording.duration_s or 0
            return transcribe_stream(recording.blocks, recording.sample_rate_hz, duration_s)
    if sample_rate is None:
        raise RtamtError("An array needs its rate in Hz: transcribe(samples, sample_rate=...).")
    check_sample_rate(sample_rate)
    samples, rate_hz = to_mono_samples(np.asarray(source)), round(sample_rate)
    blocks = np.split(samples, range(rate_hz, len(samples), rate_hz))
    return transcribe_stream(blocks, rate_hz, len(samples) / rate_hz)


def transcribe_blocks(transcriber: Transcriber, blocks: Iterable[Samples]) -> Take:
    """Pass a whole stream of mono `blocks` to `transcriber`, and collect its events."""
    take = Take()
    for block in blocks:
        for event in transcriber.push(block):
            take.record(event)
    for event in transcriber.flush():
        take.record(event)
    take.tuning_hz = transcriber.tuning_hz
    return take
