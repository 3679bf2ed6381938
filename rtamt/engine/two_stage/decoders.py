"""Find the onsets in each stage's probabilities, a block of frames at a time."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rtamt.arrays import Floats
from rtamt.constants import FRAME_S, KEY_COUNT
from rtamt.engine.pipeline import StreamConfig
from rtamt.engine.two_stage.note_tracker import NoteTracker
from rtamt.engine.two_stage.outputs import (
    DB_PER_UNIT,
    ONSET_LAG_COUNT,
    STATE_LAG_FRAMES,
    GlobalOutput,
    KeyOutput,
    Stage2Output,
    frame_to_time_s,
)

_ODDS_PER_SENSITIVITY = 4.0
_DB_PER_TENFOLD_ODDS = 25.0
_NOISY_AND_CLEAN_DB = (8.0, 22.0)


def compute_snr_db(global_outputs: Floats) -> Floats:
    return (
        global_outputs[:, GlobalOutput.PIANO_LEVEL] - global_outputs[:, GlobalOutput.NOISE_LEVEL]
    ) * DB_PER_UNIT


def adjust_threshold(
    threshold: Floats | float, config: StreamConfig, snr_db: Floats | float = 0
) -> Floats:
    """Scale the odds of `threshold` by the user's sensitivity, and raise them at negative SNRs.

    There, most notes are false. The change is gradual, since a first note starts at such an SNR.
    """
    odds = 10 ** (np.minimum(snr_db, 0) / _DB_PER_TENFOLD_ODDS)
    odds *= _ODDS_PER_SENSITIVITY**config.options.sensitivity
    return np.asarray(threshold / (threshold + (1 - threshold) * odds))


def compute_peak_offset(left: float, top: float, right: float) -> float:
    """Return the apex of the triangle through three values, in frames from the middle one."""
    return (right - left) / (2 * (top - min(left, right)))


class Stage1Decoder:
    """Emits a note-on when its onset probability exceeds the threshold for its lag.

    The onset time is the current frame minus that lag. The thresholds are interpolated by the
    estimated SNR. With `snr_gating`, they also rise at negative SNRs.
    """

    def __init__(
        self,
        clean_thresholds: Sequence[float],
        noisy_thresholds: Sequence[float],
        snr_gating: bool,
        config: StreamConfig,
        note_tracker: NoteTracker,
    ) -> None:
        self.note_tracker = note_tracker
        self._config, self._snr_gating = config, snr_gating
        self._clean_thresholds, self._noisy_thresholds = (
            np.array(clean_thresholds),
            np.array(noisy_thresholds),
        )
        self._min_threshold = min(*clean_thresholds, *noisy_thresholds)
        # A later decision is more accurate, so use as much of the allowed delay as helps.
        self._min_lag = min(max(0, int(config.stage1_delay_s / FRAME_S) - 4), ONSET_LAG_COUNT - 4)
        self._frame_index = 0

    def decode(self, keys: Floats, level_db: Floats, global_outputs: Floats) -> None:
        """`keys` is [frames, keys, lags and `KeyOutput`]; `level_db` is [frames, keys]."""
        onsets, pedal = (
            self._detect_onsets(keys, compute_snr_db(global_outputs)),
            global_outputs[:, GlobalOutput.PEDAL],
        )
        for index, frame in enumerate(keys):
            self.note_tracker.stream_time_s = (self._frame_index + 1) * FRAME_S
            for key, lag, probability in onsets.get(index, ()):
                if self.note_tracker.can_start_note(
                    key, time_s := frame_to_time_s(self._frame_index - lag)
                ):
                    timbre_velocity = float(frame[key, KeyOutput.TIMBRE_VELOCITY])
                    self.note_tracker.start_note(
                        key, time_s, timbre_velocity, float(level_db[index, key]), probability
                    )
            state_time_s = frame_to_time_s(self._frame_index - STATE_LAG_FRAMES)
            self.note_tracker.update_states(
                state_time_s, frame[:, KeyOutput.DOWN], frame[:, KeyOutput.SOUNDING], pedal[index]
            )
            self._frame_index += 1

    def _detect_onsets(
        self, keys: Floats, snr_db: Floats
    ) -> dict[int, list[tuple[int, float, float]]]:
        """Return, by frame index, each detected key, its onset lag in frames and probability."""
        frames, key_indices = np.nonzero(
            keys[:, :, ONSET_LAG_COUNT] <= 1 - adjust_threshold(self._min_threshold, self._config)
        )
        if not len(frames):
            return {}
        lag_probabilities = np.zeros((len(frames), ONSET_LAG_COUNT + 2))
        lag_probabilities[:, 1:-1] = keys[frames, key_indices, :ONSET_LAG_COUNT]
        sums = lag_probabilities[:, :-2] + lag_probabilities[:, 1:-1] + lag_probabilities[:, 2:]
        rows, best_lag = np.arange(len(frames)), sums.argmax(axis=1)
        probability = sums[rows, best_lag]
        weights = lag_probabilities[:, 1:-1] * (
            np.abs(np.arange(ONSET_LAG_COUNT) - best_lag[:, None]) <= 2
        )
        mean_lag = (weights * np.arange(ONSET_LAG_COUNT)).sum(axis=1) / weights.sum(axis=1)
        rounded_lag = np.rint(mean_lag).astype(int)
        noisiness = np.interp(snr_db[frames], _NOISY_AND_CLEAN_DB, (1, 0))
        threshold = (
            noisiness * self._noisy_thresholds[rounded_lag]
            + (1 - noisiness) * self._clean_thresholds[rounded_lag]
        )
        is_onset = probability >= adjust_threshold(
            threshold, self._config, snr_db[frames] if self._snr_gating else 0
        )
        is_onset &= rounded_lag >= self._min_lag
        onsets = defaultdict(list)
        for row in np.flatnonzero(is_onset):
            onsets[int(frames[row])].append(
                (int(key_indices[row]), float(mean_lag[row]), float(probability[row]))
            )
        return onsets


class Stage2Decoder:
    """Emits a note-on at each peak of the onset curve, one frame late to confirm the peak."""

    def __init__(
        self, threshold: float, snr_gating: bool, config: StreamConfig, note_tracker: NoteTracker
    ) -> None:
        self.note_tracker = note_tracker
        self._config, self._snr_gating = config, snr_gating
        self._threshold = threshold
        shapes = ((KEY_COUNT, len(Stage2Output)), (KEY_COUNT, 2), (), ())
        self._previous: list[Floats] = [np.zeros((2, *shape), np.float32) for shape in shapes]

    def decode(
        self, first_frame: int, keys: Floats, dynamics: Floats, pedal: Floats, snr_db: Floats
    ) -> None:
        """`keys` is [frames, keys, `Stage2Output`]; `dynamics` has timbre velocities and levels."""
        pairs = zip(self._previous, (keys, dynamics, pedal, snr_db), strict=True)
        keys, dynamics, pedal, snr_db = (np.concatenate(pair) for pair in pairs)
        self._previous = [keys[-2:], dynamics[-2:], pedal[-2:], snr_db[-2:]]
        onset = keys[:, :, Stage2Output.ONSET]
        before, centre, after = onset[:-2], onset[1:-1], onset[2:]
        gating_snr_db = snr_db[1:-1, None] if self._snr_gating else 0
        is_above_threshold = centre >= adjust_threshold(
            self._threshold, self._config, gating_snr_db
        )
        onsets = defaultdict(list)
        for index, key in np.argwhere(
            is_above_threshold & (centre > before) & (centre >= after)
        ).tolist():
            onsets[index].append(
                (key, compute_peak_offset(*onset[index : index + 3, key].tolist()))
            )
        for index in range(len(centre)):
            frame = first_frame - 1 + index
            for key, peak_offset in onsets.get(index, ()):
                if self.note_tracker.can_start_note(
                    key, time_s := frame_to_time_s(frame + peak_offset)
                ):
                    timbre_velocity, level_db = dynamics[index + 1, key].tolist()
                    self.note_tracker.start_note(
                        key, time_s, timbre_velocity, level_db, float(centre[index, key])
                    )
            down, sounding = (
                keys[index + 1, :, Stage2Output.DOWN],
                keys[index + 1, :, Stage2Output.SOUNDING],
            )
            self.note_tracker.update_states(
                frame_to_time_s(frame), down, sounding, float(pedal[index + 1])
            )
