"""Run the engine once over one part of a room check, and keep what the diagnostics need."""

from dataclasses import dataclass, replace

import numpy as np

from rtamt.arrays import Samples
from rtamt.audio.units import power_to_db
from rtamt.engine.model import ModelSource
from rtamt.engine.snr import SnrEstimator, SnrReading
from rtamt.engine.transcriber import Transcriber, to_mono_samples
from rtamt.notes.events import Event, NoteOn
from rtamt.notes.take import Take
from rtamt.options import Mode, Options

AudioBuffer = tuple[Samples, int]  # mono samples and their sample rate in Hz


@dataclass(frozen=True, slots=True)
class Observation:
    duration_s: float
    level_db: float  # mean power, in dBFS
    snr: SnrReading
    onsets: list[NoteOn]  # as `fastest`, the live default, sends them
    live_take: Take  # the same notes
    candidates: Take  # stage 2's notes at the highest sensitivity; empty unless requested
    tuning_hz: float | None  # modulo a semitone


def observe_audio(
    audio: AudioBuffer, options: Options, model: ModelSource = None, run_stage2: bool = False
) -> Observation:
    samples, sample_rate_hz = audio
    estimator, candidates, live_take = SnrEstimator(), Take(), Take()
    transcriber = Transcriber(
        sample_rate_hz,
        Mode.FASTEST,
        model=model,
        options=options,
        on_revision=candidates.revise if run_stage2 else None,
        on_levels=estimator.add_powers,
    )
    events: list[Event] = []
    for start in range(0, len(samples), sample_rate_hz):
        events += transcriber.run_stage1(to_mono_samples(samples[start : start + sample_rate_hz]))
        # Stage 2 alone is more sensitive, since its unlikely notes show how many are missed.
        transcriber.options = replace(options, sensitivity=1)
        transcriber.run_stage2()
        transcriber.options = options
    events += transcriber.flush()
    for event in events:
        live_take.record(event)
    return Observation(
        duration_s=len(samples) / sample_rate_hz,
        level_db=power_to_db(float(np.var(samples))),
        snr=estimator.get_overall_reading(),
        onsets=[event for event in events if isinstance(event, NoteOn)],
        live_take=live_take,
        candidates=candidates,
        tuning_hz=transcriber.tuning_hz,
    )
