"""Stage 1 of the `two-stage-2` architecture: causal, with weights that all keys share.

Tensors are [frames, batch, keys, width].
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rtamt.constants import KEY_COUNT, MIN_PITCH
from rtamt.engine.two_stage.features import CHANNEL_COUNT
from rtamt.engine.two_stage.filterbank import BINS_PER_SEMITONE, MIN_SEMITONE, SEMITONE_COUNT
from rtamt.engine.two_stage.outputs import ONSET_LAG_COUNT, GlobalOutput, KeyOutput
from rtamt_training.models.two_stage.layers import (
    BAND_COUNT,
    KeyMix,
    KeyPool,
    Lstm,
    Norm,
    gather_semitones,
    pool_bands,
)
from rtamt_training.models.two_stage.settings import NetworkSettings

# Tensor cores need widths that are multiples of 8.
_LOCAL_WIDTH, _PADDED_LOCAL_WIDTH = 3 * BINS_PER_SEMITONE * CHANNEL_COUNT, 88
_OUTPUT_COUNT, _PADDED_OUTPUT_COUNT = ONSET_LAG_COUNT + 1 + len(KeyOutput), 16


class HarmonicEncoder(nn.Module):
    """Encodes each semitone with its neighbours, then gathers each key's partials."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.starts = [MIN_PITCH - MIN_SEMITONE + step for step in settings.intervals]
        self.spectral_in = nn.Linear(_PADDED_LOCAL_WIDTH, settings.head_width, bias=False)
        self.semitone_embedding = nn.Parameter(torch.zeros(SEMITONE_COUNT, settings.head_width))
        self.spectral_out = nn.Linear(settings.head_width, settings.spectral_width)
        gathered_width = len(self.starts) * settings.spectral_width
        self.harmonic_in = nn.Linear(gathered_width, settings.hidden_width, bias=False)
        self.key_embedding = nn.Parameter(torch.zeros(KEY_COUNT, settings.hidden_width))
        self.harmonic_out = nn.Linear(settings.hidden_width, settings.width)
        self.mix = KeyMix(settings.width, settings.mix_channels)
        for layer in (self.spectral_in, self.spectral_out, self.harmonic_in, self.harmonic_out):
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, features: Tensor) -> Tensor:
        local = gather_semitones(features, [-1, 0, 1], SEMITONE_COUNT)
        hidden = self.spectral_in(functional.pad(local, (0, _PADDED_LOCAL_WIDTH - _LOCAL_WIDTH)))
        hidden = functional.silu(hidden + self.semitone_embedding.type_as(hidden))
        hidden = self.harmonic_in(
            gather_semitones(self.spectral_out(hidden), self.starts, KEY_COUNT)
        )
        hidden = functional.silu(hidden + self.key_embedding.type_as(hidden))
        embeddings: Tensor = self.mix(self.harmonic_out(hidden))
        return embeddings


class CausalBlock(nn.Module):
    """A feed-forward layer over the current and one delayed frame, then a `KeyMix`."""

    def __init__(self, settings: NetworkSettings, delay_frames: int) -> None:
        super().__init__()
        self.delay_frames = delay_frames
        self.norm = Norm(settings.width)
        self.current = nn.Linear(settings.width, settings.hidden_width)
        self.delayed = nn.Linear(settings.width, settings.hidden_width, bias=False)
        self.out = nn.Linear(settings.hidden_width, settings.width)
        self.mix = KeyMix(settings.width, settings.mix_channels)

    def forward(self, embeddings: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        sequence = torch.cat([state.type_as(embeddings), self.norm(embeddings).flatten(1, 2)])
        current, delayed = sequence[self.delay_frames :], sequence[: -self.delay_frames]
        hidden = self.current(current.flatten(0, 1)) + self.delayed(delayed.flatten(0, 1))
        embeddings = embeddings + self.out(functional.silu(hidden)).view_as(embeddings)
        return self.mix(embeddings), sequence[-self.delay_frames :].detach().clone()


class GlobalEncoder(nn.Module):
    """Adds the key LSTM's output to the embeddings, and builds the global LSTM's input."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.out = nn.Linear(settings.get_lstm_width(), settings.width)
        self.mix = KeyMix(settings.width, settings.mix_channels)
        self.pool = KeyPool(settings.width, settings.mix_channels)
        self.bands = nn.Linear(BAND_COUNT * CHANNEL_COUNT, settings.global_width)

    def forward(
        self, embeddings: Tensor, lstm_output: Tensor, features: Tensor
    ) -> tuple[Tensor, Tensor]:
        embeddings = self.mix(embeddings + self.out(lstm_output).view_as(embeddings))
        bands = self.bands(pool_bands(features, CHANNEL_COUNT)).relu()
        return embeddings, torch.cat([bands, self.pool(embeddings)], dim=2)


class Stage1Head(nn.Module):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        global_width = settings.global_width
        self.norm = Norm(settings.width)
        self.key_hidden = nn.Linear(settings.width, settings.head_width)
        self.key_out = nn.Linear(settings.head_width, _PADDED_OUTPUT_COUNT)
        self.pool = KeyPool(settings.width, settings.mix_channels)
        self.global_hidden = nn.Linear(global_width + settings.mix_channels, global_width)
        self.global_out = nn.Linear(global_width, len(GlobalOutput))
        with torch.no_grad():  # the prior probability of a note
            self.key_out.bias[ONSET_LAG_COUNT] = 6
            self.key_out.bias[KeyOutput.DOWN : KeyOutput.SOUNDING + 1] = -3

    def forward(self, embeddings: Tensor, global_embeddings: Tensor) -> tuple[Tensor, ...]:
        embeddings = self.norm(embeddings)
        key_logits = self.key_out(functional.silu(self.key_hidden(embeddings)))[..., :_OUTPUT_COUNT]
        hidden = self.global_hidden(torch.cat([global_embeddings, self.pool(embeddings)], dim=2))
        global_embeddings = global_embeddings + functional.silu(hidden)
        return key_logits, self.global_out(global_embeddings), embeddings, global_embeddings


class Stage1(nn.Module):
    """The encoder, one causal block, an LSTM per key and a global one, then the other blocks."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings = settings
        global_width = settings.global_width
        self.encoder = HarmonicEncoder(settings)
        self.blocks = nn.ModuleList(CausalBlock(settings, d) for d in settings.block_delays)
        self.lstm_norm = Norm(settings.width)
        self.key_lstm = Lstm(settings.width, settings.get_lstm_width())
        self.global_encoder = GlobalEncoder(settings)
        self.global_lstm = Lstm(global_width + settings.mix_channels, global_width)
        self.global_to_keys = nn.Linear(global_width, settings.width)
        self.head = Stage1Head(settings)

    def get_state_shapes(self, batch_size: int) -> list[tuple[int, int, int]]:
        settings, row_count = self.settings, batch_size * KEY_COUNT
        shapes = [(delay, row_count, settings.width) for delay in settings.block_delays]
        shapes += [(1, row_count, settings.get_lstm_width())] * 2
        return shapes + [(1, batch_size, settings.global_width)] * 2

    def forward(self, features: Tensor, *states: Tensor) -> tuple[Tensor, ...]:
        """Return key logits, global logits, key embeddings, global embeddings, the next states."""
        *block_states, key_hidden, key_cell, global_hidden, global_cell = states
        embeddings, block_states[0] = self.blocks[0](self.encoder(features), block_states[0])
        lstm_input = self.lstm_norm(embeddings).flatten(1, 2)
        lstm_output, key_state = self.key_lstm(lstm_input, (key_hidden, key_cell))
        embeddings, lstm_input = self.global_encoder(embeddings, lstm_output, features)
        global_embeddings, global_state = self.global_lstm(lstm_input, (global_hidden, global_cell))
        embeddings = embeddings + self.global_to_keys(global_embeddings)[:, :, None]
        for index in range(1, len(self.blocks)):
            embeddings, block_states[index] = self.blocks[index](embeddings, block_states[index])
        return *self.head(embeddings, global_embeddings), *block_states, *key_state, *global_state
