import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import rtamt
from rtamt import Mode, NoteOff, NoteOn, Options, PedalChange, RtamtError, Take, Transcriber
from rtamt.audio.decoding import read_recording
from rtamt.demo import DEMO_AUDIO
from rtamt.engine.offline import transcribe_blocks
from rtamt.evaluation.metrics import compute_note_score

SAMPLE_RATE_HZ = 16_000


@cache
def get_demo_excerpt(rate_hz=SAMPLE_RATE_HZ, seconds=2.5):
    samples = read_recording(DEMO_AUDIO)[0][: int(seconds * SAMPLE_RATE_HZ)]
    return soxr.resample(samples, SAMPLE_RATE_HZ, rate_hz)


def collect_events(blocks, rate_hz=SAMPLE_RATE_HZ, mode="fastest", **options):
    transcriber = Transcriber(rate_hz, mode, **options)
    return [event for block in blocks for event in transcriber.push(block)] + transcriber.flush()


def get_note_ons(events):
    return [event for event in events if isinstance(event, NoteOn)]


def compute_agreement(one, other):
    return compute_note_score(one.to_note_table(), other.to_note_table()).f1


@cache
def get_single_block_events(rate_hz, mode):
    return collect_events([get_demo_excerpt(rate_hz)], rate_hz, mode)


@given(
    st.sampled_from([16_000, 44_100, 48_000]),
    st.sampled_from(Mode),
    st.lists(st.integers(0, 9000), min_size=1, max_size=6).filter(lambda sizes: sum(sizes) > 600),
)
def test_push_any_block_sizes_give_equal_events(rate_hz, mode, sizes):
    samples = get_demo_excerpt(rate_hz)
    cuts = np.cumsum(np.tile(sizes, len(samples) // sum(sizes) + 1))
    assert len(get_note_ons(get_single_block_events(rate_hz, mode))) > 5
    assert collect_events(np.split(samples, cuts), rate_hz, mode) == get_single_block_events(
        rate_hz, mode
    )


@pytest.mark.parametrize("mode", [Mode.STEADY, Mode.OFFLINE])
def test_stage1_executor_gives_equal_events_while_the_tuning_moves(demo_samples, mode):
    detuned = soxr.resample(demo_samples, 16_000, 16_300)
    with ThreadPoolExecutor(1) as executor:
        expected, actual = (
            transcribe_blocks(Transcriber(16_000, mode, stage1_executor=used), [detuned])
            for used in (None, executor)
        )
    assert len(expected) > 50 and expected.tuning_hz < 434
    assert list(actual) == list(expected)
    assert (actual.pedal, actual.tuning_hz) == (expected.pedal, expected.tuning_hz)


def test_stage1_executor_reports_the_levels_of_every_frame():
    samples, batches = np.random.default_rng(0).normal(0, 0.01, 100 * 256), []
    with ThreadPoolExecutor(1) as executor:
        transcriber = Transcriber(16_000, on_levels=batches.append, stage1_executor=executor)
        transcribe_blocks(transcriber, [samples])
    assert sum(len(batch.power) for batch in batches) == 100


@settings(max_examples=12)
@given(st.sampled_from([16_000, 44_100]), st.sampled_from(Mode), st.floats(1.1, 2.4))
def test_push_later_samples_do_not_change_emitted_events(rate_hz, mode, change_s):
    changed = get_demo_excerpt(rate_hz).copy()
    first = int(change_s * rate_hz)
    changed[first:] = np.random.default_rng(0).normal(0, 0.3, len(changed) - first)
    before, after = (
        [event for event in events if event.emitted_s <= first / rate_hz]
        for events in (
            get_single_block_events(rate_hz, mode),
            collect_events([changed], rate_hz, mode),
        )
    )
    assert before and before == after


@pytest.mark.parametrize("mode", Mode)
def test_push_returns_each_event_at_its_emitted_time(mode):
    transcriber = Transcriber(48_000, mode)
    waits_s = [
        transcriber.stream_time_s - event.emitted_s
        for block in get_demo_excerpt(48_000).reshape(-1, 96)
        for event in transcriber.push(block)
    ]
    assert waits_s and min(waits_s) > -1e-6 and max(waits_s) < 0.0021


def test_steady_and_refined_have_constant_delay(demo_samples):
    def compute_delays_s(mode, **options):
        notes = get_note_ons(collect_events([demo_samples], mode=mode, **options))
        return np.array([note.emitted_s - note.time_s for note in notes])

    assert np.median(compute_delays_s("fastest")) < 0.06
    assert np.percentile(compute_delays_s("steady"), [0, 95]) == pytest.approx(0.15)
    assert compute_delays_s("steady", delay_s=0.3) == pytest.approx(0.3)
    refined_s = compute_delays_s("refined")
    assert np.ptp(refined_s) < 1e-6 and refined_s[0] <= 0.6


@settings(max_examples=12)
@given(st.sampled_from(Mode), st.floats(0.5, 2.5), st.floats(0, 0.05), st.booleans())
def test_note_off_occurs_once_and_before_the_next_onset(mode, length_s, noise, extend):
    samples = get_demo_excerpt()[: int(length_s * SAMPLE_RATE_HZ)]
    samples = samples + np.random.default_rng(1).normal(0, noise, len(samples))
    down = {}
    events = collect_events([samples], mode=mode, options=Options(1, extend_notes=extend))
    for event in events:
        assert 0 <= event.time_s <= event.emitted_s <= length_s
        key = "pedal" if isinstance(event, PedalChange) else event.pitch
        if isinstance(event, NoteOff) or (key == "pedal" and not event.down):
            began = down.pop(key)
            assert began.id == event.id and began.time_s < event.time_s
        else:
            assert key not in down and not (extend and key == "pedal")
            down[key] = event
    assert not down
    assert [e.emitted_s for e in events] == sorted(e.emitted_s for e in events)


@pytest.mark.parametrize("rate_hz", [8000, 11_025, 22_050, 44_100, 47_999, 96_000, 192_000])
def test_any_sample_rate_gives_the_same_notes(rate_hz):
    notes = transcribe_blocks(Transcriber(rate_hz, "refined"), [get_demo_excerpt(rate_hz, 6)])
    assert (
        compute_agreement(
            notes,
            transcribe_blocks(
                Transcriber(SAMPLE_RATE_HZ, "refined"), [get_demo_excerpt(seconds=6)]
            ),
        )
        > 93
    )


@pytest.mark.parametrize(("gain", "offset"), [(0.01, 0), (300, 0), (1, 0.4)])
def test_gain_and_dc_offset_change_neither_notes_nor_velocities(gain, offset):
    samples = get_demo_excerpt(seconds=6)
    samples = samples + np.random.default_rng(0).normal(0, 1e-3, len(samples))
    plain, changed = (
        transcribe_blocks(Transcriber(SAMPLE_RATE_HZ), [x])
        for x in (samples, samples * gain + offset)
    )
    assert compute_agreement(plain, changed) == 100
    assert plain.to_note_table().velocity == pytest.approx(changed.to_note_table().velocity, abs=1)


@pytest.mark.parametrize("invalid_sample", [np.nan, np.inf, -1e30])
def test_invalid_samples_do_not_affect_later_notes(invalid_sample):
    samples = get_demo_excerpt(seconds=6).copy()
    samples[2000:2100] = invalid_sample
    notes = [
        transcribe_blocks(Transcriber(SAMPLE_RATE_HZ), [x])
        for x in (samples, get_demo_excerpt(seconds=6))
    ]
    assert compute_agreement(*notes) == 100


def test_integer_samples_are_scaled_to_full_scale():
    notes = get_note_ons(collect_events([(get_demo_excerpt() * 32768).astype(np.int16)]))
    assert notes[0].level_db == pytest.approx(
        get_note_ons(get_single_block_events(SAMPLE_RATE_HZ, "fastest"))[0].level_db, abs=2
    )


@pytest.mark.parametrize("mode", Mode)
def test_silent_and_empty_streams_give_no_events(mode):
    assert (
        collect_events([], mode=mode)
        == collect_events([[], np.zeros(SAMPLE_RATE_HZ)], mode=mode)
        == []
    )


def test_memory_does_not_grow_with_the_stream():
    transcriber = Transcriber(SAMPLE_RATE_HZ, on_revision=lambda _: None, on_levels=lambda _: None)

    def measure_memory(repeats):
        for _ in range(repeats):
            transcriber.push(get_demo_excerpt())
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        # 2.5 s is 156.25 frames, so 64 repeats leave the windows equally full. The
        # batches change size once the tuning has converged, within the first repeats.
        early, late = measure_memory(10), measure_memory(64)
    finally:
        tracemalloc.stop()
    assert late - early < 80_000


@pytest.mark.parametrize("mode", Mode)
def test_revisions_converge_to_stage2_notes(demo_samples, mode):
    revisions = []
    collect_events([demo_samples], mode=mode, on_revision=revisions.append)
    take, settled = (
        Take(revisions),
        transcribe_blocks(Transcriber(SAMPLE_RATE_HZ, "refined"), [demo_samples]),
    )
    for column in ("onset_s", "offset_s", "pitch", "velocity", "pedal_s"):
        assert np.array_equal(
            getattr(take.to_note_table(), column), getattr(settled.to_note_table(), column)
        )
    assert all(note.settled for note in take)
    provisional_ids = {r.id for r in revisions if not getattr(r, "settled", True)}
    assert sum(note.id in provisional_ids for note in take) > 0.9 * len(take)


def test_skip_stage2_decodes_stage1_outputs(demo_samples, demo_labels):
    transcriber, take = Transcriber(SAMPLE_RATE_HZ, "refined"), Take()
    for event in transcriber.run_stage1(demo_samples) + transcriber.run_stage2(skip_stage2=True):
        take.record(event)
    assert compute_note_score(demo_labels, take.to_note_table()).f1 > 90


def test_higher_sensitivity_gives_more_notes(demo_samples):
    noisy = demo_samples + np.random.default_rng(0).normal(0, 0.15, len(demo_samples))
    low, high = (len(get_note_ons(collect_events([noisy], options=Options(s)))) for s in (-1, 1))
    assert low < high


def test_calibration_maps_level_to_velocity():
    options = Options(calibration=rtamt.Calibration(-30, -10))
    loud, soft = (
        get_note_ons(collect_events([get_demo_excerpt() * gain], options=options))
        for gain in (1, 0.5)
    )
    assert loud[2].velocity - soft[2].velocity == pytest.approx(70 * 6.02 / 20, abs=1.1)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Transcriber(0), "0 Hz"),
        (lambda: Transcriber(SAMPLE_RATE_HZ, "quick"), '"quick"'),
        (lambda: Transcriber(SAMPLE_RATE_HZ, model="absent.onnx"), "absent.onnx"),
        (lambda: Transcriber(SAMPLE_RATE_HZ, model=DEMO_AUDIO), "not a model"),
        (lambda: Transcriber(SAMPLE_RATE_HZ).push(np.zeros((10, 2))), "one channel"),
        (lambda: Options(sensitivity=3), "expected -1 to 1"),
        (lambda: rtamt.Calibration(-20, -20), "more contrast"),
    ],
)
def test_errors_name_the_bad_value(action, message):
    with pytest.raises(RtamtError, match=message):
        action()
