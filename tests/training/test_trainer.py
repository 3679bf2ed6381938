import json
import shutil
from io import StringIO

import numpy as np
import pytest
import soundfile
import torch
from rich.console import Console
from rich.progress import Progress

from rtamt import Mode, RtamtError, Transcriber, transcribe
from rtamt.audio.units import compute_rms
from rtamt.demo import DEMO_AUDIO
from rtamt.engine.model import Model
from rtamt.engine.offline import transcribe_blocks
from rtamt.evaluation.metrics import compute_note_score
from rtamt_training.checkpoint import extract_student, load_checkpoint, load_ema_model
from rtamt_training.data.clips import ClipSource
from rtamt_training.data.sources.soundfont import load_soundfont
from rtamt_training.export import export_graph
from rtamt_training.recipe import (
    RECIPES_DIRECTORY,
    DataSource,
    NoiseConfig,
    PianoConfig,
    ScheduleConfig,
    load_recipe,
)
from rtamt_training.train.optimiser import compute_learning_rate
from rtamt_training.train.trainer import Trainer
from tests.support.command import assert_cli_error, run_cli

SOUNDFONT = "/usr/share/sounds/sf2/TimGM6mb.sf2"
TINY_RECIPE = """
[model]
width = 6
layers = 2
scene_width = 4
chunk_frames = 32
chunks = 2

[schedule]
steps = 24
batch = 1
optimiser = "soap"
warmup_steps = 2
cooldown_steps = 6
workers = 0

[piano]
recordings = [{ path = "demo" }]
"""


@pytest.fixture
def train(tmp_path):
    shutil.copytree(DEMO_AUDIO.parent, tmp_path / "demo")

    def train(directory, text=TINY_RECIPE, until_step=None):
        (tmp_path / "recipe.toml").write_bytes(text.encode())
        trainer = Trainer(load_recipe(tmp_path / "recipe.toml", tmp_path), tmp_path / directory)
        trainer.train(Progress(console=Console(file=StringIO())), until_step)
        return load_checkpoint(tmp_path / directory)["average"]

    return train


def are_weights_equal(first_weights, second_weights):
    return all(torch.equal(first_weights[name], second_weights[name]) for name in first_weights)


def test_soundfont_recipe_trains_exports_and_transcribes(tmp_path):
    text = (RECIPES_DIRECTORY / "soundfont.toml").read_text()
    text = text.replace("steps = 1500", "steps = 60\ncheckpoint_steps = 20\nwarmup_steps = 5")
    text = text.replace("cooldown_steps = 500", "batch = 2").replace("clips = 8", "clips = 1")
    (tmp_path / "mine.toml").write_text(text)
    trained = run_cli("train", "mine.toml", cwd=tmp_path)
    assert trained.returncode == 0, trained.stderr
    log = [json.loads(line) for line in (tmp_path / "runs/mine/log.jsonl").read_text().splitlines()]
    first, last = (sum(entry["losses"].values()) for entry in (log[0], log[-1]))
    assert last < first
    assert set(log[-1]["note_f1"]) == {"clean", "noisy"}
    assert run_cli("export", "runs/mine", "-o", "mine.onnx", cwd=tmp_path).returncode == 0
    assert transcribe(DEMO_AUDIO, model=tmp_path / "mine.onnx") != transcribe(DEMO_AUDIO)


def test_trainer_resumed_run_gives_identical_weights(train):
    uninterrupted = train("whole")
    assert not are_weights_equal(
        uninterrupted, train("parts", until_step=11)
    )  # within a clip, so state is carried
    # A byte order mark, CRLF line endings and a worker process do not affect the result.
    windows_text = "\ufeff" + TINY_RECIPE.replace("workers = 0", "workers = 1").replace(
        "\n", "\r\n"
    )
    assert are_weights_equal(uninterrupted, train("parts", windows_text))
    assert not are_weights_equal(uninterrupted, train("other", "seed = 1\n" + TINY_RECIPE))
    with pytest.raises(RtamtError, match="seed is 0 in the checkpoint and 1 now"):
        train("whole", "seed = 1\n" + TINY_RECIPE)


def test_trainer_bfloat16_loss_is_close_to_float32(train, tmp_path):
    bfloat16_weights = train(
        "bfloat16", TINY_RECIPE.replace("[schedule]", "[schedule]\nbfloat16 = true")
    )
    assert not are_weights_equal(bfloat16_weights, train("float32"))
    logs = (
        json.loads((tmp_path / run / "log.jsonl").read_text()) for run in ("bfloat16", "float32")
    )
    bfloat16_loss, float32_loss = (sum(log["losses"].values()) for log in logs)
    assert bfloat16_loss == pytest.approx(float32_loss, rel=0.03)


def test_first_architecture_optional_layers_train_from_a_pool_and_export(train, tmp_path):
    layers = "partials = true\nmemory_layer = 1\ntoken_frames = 4\nstage2_blocks = 1\n"
    layers += "stage2_keys = 9\n"
    text = TINY_RECIPE.replace("[schedule]", f"{layers}[schedule]\npool_clips = 6")
    assert not are_weights_equal(train("run", text, until_step=3), train("run", text))
    assert load_ema_model(load_checkpoint(tmp_path / "run")).export().graph.node


def test_second_architecture_trains_and_exports_teacher_and_student(train, tmp_path):
    sizes = "width = 8\nhidden_width = 8\nhead_width = 8\nmix_channels = 2\nglobal_width = 4\n"
    sizes += "spectral_width = 2\nstage2_width = 8\nstage2_lstm_width = 4\nstage2_layers = 2\n"
    table = f'[model]\nname = "two-stage-2"\nchunks = 2\n{sizes}[model.student]\n{sizes}'
    table += "lstm_width = 4\n"
    text = table + TINY_RECIPE[TINY_RECIPE.index("[schedule]") :]
    early, late = train("run", text, until_step=2), train("run", text, until_step=4)
    for name in ("stage1.key_lstm.weight_hh_l0", "student.stage2.key_out.weight"):
        assert not torch.equal(early[name], late[name])
    checkpoint = load_checkpoint(tmp_path / "run")
    exported = [
        load_ema_model(weights).export().SerializeToString()
        for weights in (checkpoint, extract_student(checkpoint))
    ]
    assert exported[0] != exported[1]
    assert all(Mode.OFFLINE in Model.from_bytes(content).metadata.modes for content in exported)


def test_time_limit_ends_the_run_and_drives_the_cooldown(train, tmp_path):
    train("run", TINY_RECIPE.replace("steps = 24", "steps = 1000000\nminutes = 0.1"))
    progress = load_checkpoint(tmp_path / "run")["progress"]
    assert progress["step"] < 1_000_000 and progress["elapsed_s"] >= 6
    schedule = ScheduleConfig(
        steps=1000, cooldown_steps=499, minutes=1, warmup_steps=0, learning_rate=1
    )
    rates = [compute_learning_rate(schedule, 10, elapsed_s) for elapsed_s in (20, 45, 60)]
    assert rates == pytest.approx([1, 0.5, 0])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("batch", "bach", '"schedule.bach": no such key'),
        ("width = 6", "wdith = 6", '"model.wdith": no such key'),
        ("width = 6", 'name = "gpt"', "unknown model"),
        ("width = 6", "memory_layer = 2", "less than layers"),
        ("[piano]", "[noise]\ncnr = -1\n[piano]", "noise.cnr"),
        ("[piano]", "[noise]\nsnr_db = [9, 0]\n[piano]", "lower bound first"),
        ("[piano]", "[piano", "line"),
        ('"demo"', '"absent"', 'absent", which is not a directory'),
        ('"demo"', '"empty"', 'empty" has no'),
        ("recordings", "samples", "<pitch>_<velocity>"),
    ],
)
def test_trainer_invalid_recipe_raises_before_writing(train, tmp_path, old, new, message):
    (tmp_path / "empty").mkdir()
    with pytest.raises(RtamtError, match=message):
        train("run", TINY_RECIPE.replace(old, new))
    assert not (tmp_path / "run").exists()


def test_train_and_export_invalid_input_prints_one_line(tmp_path):
    assert_cli_error(run_cli("train", tmp_path / "absent.toml"), "absent.toml")
    assert_cli_error(run_cli("export", DEMO_AUDIO), "not an rtamt checkpoint")


def test_export_graph_mismatch_with_torch_raises():
    class Untraceable(torch.nn.Module):
        def forward(self, frames):
            return frames * float(frames.numel())

    with pytest.raises(RtamtError, match="differs from torch"):
        export_graph(
            Untraceable(), {"frames": torch.ones(4)}, ["scaled"], dynamic_inputs=["frames"]
        )


@pytest.mark.parametrize(("cnr", "fraction"), [(0, 1), (1 / 3, 0.75), (3, 0.25), (np.inf, 0)])
def test_clip_source_cnr_sets_the_fraction_of_noisy_clips(cnr, fraction):
    piano = PianoConfig(recordings=[DataSource(path=DEMO_AUDIO.parent)], augment=False)
    source = ClipSource(piano, NoiseConfig(cnr=cnr, snr_db=(3, 9)))
    clips = [source.sample_clip(16_000, np.random.default_rng(seed)).audio for seed in range(120)]
    snrs_db = [
        20 * np.log10(compute_rms(clip.piano) / compute_rms(clip.noise))
        for clip in clips
        if clip.noise.any()
    ]
    assert len(snrs_db) / len(clips) == pytest.approx(fraction, abs=0.1 * (0 < fraction < 1))
    assert all(2.99 < snr_db < 9.01 for snr_db in snrs_db)


@pytest.mark.parametrize("modelled_share", [0, 1])
def test_clip_source_with_all_noise_types_matches_its_labels(tmp_path, modelled_share):
    sampled_piano = load_soundfont(PianoConfig(soundfonts=[SOUNDFONT]).soundfonts[0])
    for name in ("piano", "rooms"):
        (tmp_path / name).mkdir()
    for samples, pitch, velocity in zip(
        sampled_piano.notes, sampled_piano.pitch, sampled_piano.velocity, strict=True
    ):
        soundfile.write(tmp_path / f"piano/{pitch}_{velocity}.wav", samples, 16_000)
    impulse_response = np.random.default_rng(0).normal(0, 0.02, 4000) * np.exp(
        -np.arange(4000) / 600
    )
    soundfile.write(tmp_path / "rooms/hall.wav", np.append(0.9, impulse_response), 16_000)
    rooms = [DataSource(path=tmp_path / "rooms")]
    piano = PianoConfig(
        samples=[DataSource(path=tmp_path / "piano")],
        midi=[DataSource(path=DEMO_AUDIO.parent)],
        rooms=rooms,
        modelled_share=modelled_share,
    )
    layers = {"recordings": rooms, "voice": 1, "drums": 1, "hum": 1, "clatter": 1}
    source = ClipSource(piano, NoiseConfig(cnr=0, snr_db=(15, 20), coloured=1, layered=6, **layers))
    scores = []
    for seed in range(10):
        clip = source.sample_clip(64_000, np.random.default_rng(seed))
        reference = clip.notes.select((clip.notes.onset_s > 0) & (clip.notes.onset_s < 4))
        notes = transcribe_blocks(Transcriber(16_000, "refined"), [clip.audio.samples])
        scores.append(compute_note_score(reference, notes.to_note_table()).f1)
    assert np.mean(scores) > 80
