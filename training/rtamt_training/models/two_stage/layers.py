"""Layers that both two-stage architectures use. Tensors are [frames, batch, keys, width].

`type_as` keeps large tensors in half precision under autocast; a float32 operand would widen them.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from rtamt.constants import KEY_COUNT
from rtamt.engine.two_stage.filterbank import BIN_COUNT, SEMITONE_COUNT
from rtamt.engine.two_stage.outputs import ONSET_LAG_COUNT, KeyOutput

BAND_COUNT = 25
_SOUNDING_WEIGHT = 0.05  # of a frame in which a key sounds, relative to one with a recent onset
_FUSED_WIDTHS = (16, 32, 64, 128)  # the recurrent weights must fit in shared memory
_FUSED_ROW_MULTIPLE = 16


class Lstm(nn.LSTM):
    """One layer. Its cell accumulates in float32, also under autocast."""

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(
        self, inputs: Tensor, state: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        is_fusable = self.hidden_size in _FUSED_WIDTHS and inputs.dtype == torch.bfloat16
        if inputs.is_cuda and is_fusable and inputs.shape[1] % _FUSED_ROW_MULTIPLE == 0:
            # Triton is installed only with torch's CUDA builds.
            from rtamt_training.models.two_stage.fused_lstm import run_fused_lstm

            return run_fused_lstm(self, inputs, state)
        with torch.autocast(inputs.device.type, enabled=False):
            output, next_state = super().forward(inputs.float(), state)
        return output.type_as(inputs), next_state


class Norm(nn.LayerNorm):
    """Keeps the input's dtype under autocast."""

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(inputs).type_as(inputs)


class KeyMix(nn.Module):
    """A residual depthwise convolution across the whole keyboard, as one Toeplitz product."""

    def __init__(self, width: int, channel_count: int) -> None:
        super().__init__()
        self.down = nn.Linear(width, channel_count)
        self.by_interval = nn.Parameter(torch.randn(channel_count, 2 * KEY_COUNT - 1) * 0.03)
        self.up = nn.Parameter(torch.randn(channel_count, width) * 0.1)
        keys = torch.arange(KEY_COUNT)
        self.interval_index = nn.Buffer(keys[:, None] - keys + KEY_COUNT - 1, persistent=False)

    def forward(self, embeddings: Tensor) -> Tensor:
        # Channels come first in between, so that no step has to copy a transposed tensor.
        channel_count, width = self.down.out_features, self.down.in_features
        rows = embeddings.reshape(-1, width)
        source = torch.addmm(self.down.bias[:, None], self.down.weight, rows.T).relu()
        mixed = source.view(channel_count, -1, KEY_COUNT) @ self.by_interval[:, self.interval_index]
        return torch.addmm(rows, mixed.view(channel_count, -1).T, self.up).view_as(embeddings)

    def forward_subset(self, embeddings: Tensor, selection: Tensor) -> Tensor:
        """`selection` is one-hot, [batch, selected keys, keys]. Other keys contribute zero."""
        channel_count, width = self.down.out_features, self.down.in_features
        batch_size, key_count = int(embeddings.shape[1]), embeddings.shape[2]
        source = self.down(embeddings).relu().permute(1, 3, 0, 2).reshape(batch_size, -1, key_count)
        dense = (source @ selection).view(batch_size, channel_count, -1, KEY_COUNT).transpose(0, 1)
        dense = (
            dense.reshape(channel_count, -1, KEY_COUNT) @ self.by_interval[:, self.interval_index]
        )
        dense = dense.view(channel_count, batch_size, -1, KEY_COUNT).transpose(0, 1)
        mixed = dense.reshape(batch_size, -1, KEY_COUNT) @ selection.transpose(1, 2)
        mixed = mixed.view(batch_size, channel_count, -1, key_count).permute(2, 0, 3, 1)
        rows = embeddings.reshape(-1, width)
        return torch.addmm(rows, mixed.reshape(-1, channel_count), self.up).view_as(embeddings)


class KeyPool(nn.Module):
    """Pools all keys into one vector per frame."""

    def __init__(self, width: int, channel_count: int) -> None:
        super().__init__()
        self.select = nn.Linear(width, channel_count)

    def forward(self, embeddings: Tensor) -> Tensor:
        projected: Tensor = self.select(embeddings).relu()
        return (torch.log1p(projected.float().square().sum(dim=2)) / 2).type_as(projected)


def gather_semitones(features: Tensor, starts: Sequence[int], count: int) -> Tensor:
    """Concatenate `count` semitones from each start index, with zeros outside the spectrum."""
    before, after = max(0, -min(starts)), max(0, max(starts) + count - SEMITONE_COUNT)
    padded = functional.pad(features, (0, 0, before, after))
    if torch.onnx.is_in_onnx_export():  # one gather runs faster there; slices train faster
        index = torch.arange(count)[:, None] + torch.tensor(starts) + before
        width = len(starts) * int(features.shape[3])
        return padded.index_select(2, index.flatten()).view(
            -1, int(features.shape[1]), count, width
        )
    return torch.cat([padded[:, :, before + start :][:, :, :count] for start in starts], dim=3)


def gather_keys(tensor: Tensor, key_index: Tensor) -> Tensor:
    """[frames, batch, keys, ...] -> each example's keys in `key_index`, [batch, selected keys]."""
    batch_size, key_count = int(key_index.shape[0]), key_index.shape[1]
    rows = key_index + torch.arange(batch_size, device=key_index.device)[:, None] * KEY_COUNT
    selected = tensor.flatten(1, 2).index_select(1, rows.flatten())
    return selected.view(-1, batch_size, key_count, *map(int, tensor.shape[3:]))


def pool_bands(features: Tensor, channel_count: int) -> Tensor:
    """Average features over `BAND_COUNT` bands: [frames, batch, BAND_COUNT * channel_count]."""
    shape = (-1, int(features.shape[1]), BAND_COUNT, BIN_COUNT // BAND_COUNT, channel_count)
    return features.reshape(shape).mean(3).flatten(2)


def select_keys(probabilities: Tensor, key_count: int | Tensor) -> Tensor:
    """Return the indices, [batch, key_count], of the most active keys after the first quarter."""
    totals = probabilities[probabilities.shape[0] // 4 :].sum(0)
    activity = (
        totals[..., :ONSET_LAG_COUNT].sum(2)
        + _SOUNDING_WEIGHT * totals[..., int(KeyOutput.SOUNDING)]
    )
    return activity.topk(key_count).indices  # type: ignore[arg-type]


def create_selection(key_index: Tensor) -> Tensor:
    """Return `key_index` as the one-hot tensor that `KeyMix.forward_subset` takes."""
    return key_index[..., None] == torch.arange(KEY_COUNT, device=key_index.device)


def align_onset_lags(probabilities: Tensor) -> Tensor:
    """For each frame, the probabilities that later frames gave to an onset in it, times 4."""
    by_lag = probabilities[..., :ONSET_LAG_COUNT].permute(3, 0, 1, 2)
    padded = functional.pad(by_lag, (0, 0, 0, 0, 0, ONSET_LAG_COUNT))
    return (
        torch.stack(
            [padded[lag, lag : lag - ONSET_LAG_COUNT] for lag in range(ONSET_LAG_COUNT)], dim=3
        )
        * 4
    )


def pack_tokens(frames: Tensor, token_frames: int) -> Tensor:
    """Concatenate each `token_frames` consecutive frames along the last axis."""
    shape = (int(frames.shape[1]), frames.shape[2], int(frames.shape[3]))
    return frames.reshape(-1, token_frames, *shape).permute(0, 2, 3, 1, 4).flatten(3)


def pool_tokens(frames: Tensor, token_frames: int) -> Tensor:
    """Average each `token_frames` consecutive frames of a [frames, batch, width] tensor."""
    return frames.reshape(-1, token_frames, int(frames.shape[1]), int(frames.shape[2])).mean(1)


def unpack_tokens(key_logits: Tensor, pedal_logits: Tensor) -> tuple[Tensor, Tensor]:
    """Convert stage 2's outputs from one row per token to one row per frame."""
    token_frames = int(pedal_logits.shape[2])
    output_count = int(key_logits.shape[3]) // token_frames
    shape = (-1, int(key_logits.shape[1]), key_logits.shape[2], token_frames, output_count)
    per_frame = key_logits.reshape(shape).permute(0, 3, 1, 2, 4)
    return per_frame.flatten(0, 1), pedal_logits.transpose(1, 2).flatten(0, 1)
