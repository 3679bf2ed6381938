"""An LSTM for thousands of short sequences: one Triton program runs a block of them through time.

It computes what `nn.LSTM` does, with the recurrent weights resident on the multiprocessor.
In the kernels, `H` is the width and `B` the number of sequences per program.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn
from torch.nn import functional

_BLOCK_ROWS = 16
_WARP_COUNT = 8
_PIPELINE_STAGES = 3


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit(do_not_specialize=["step_count", "row_count", "direction_count"])
def _forward_kernel(
    inputs: tl.tensor,
    weights: tl.tensor,
    gates: tl.tensor,
    hiddens: tl.tensor,
    cells: tl.tensor,
    step_count: tl.tensor,
    row_count: tl.tensor,
    direction_count: tl.tensor,
    H: tl.constexpr,
    B: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    direction = tl.program_id(1)
    columns = tl.arange(0, H)
    rows = ((tl.program_id(0) * B + tl.arange(0, B)) * direction_count + direction)[:, None]
    tile = weights + direction * 4 * H * H + columns[None, :] * H + columns[:, None]
    w_i, w_f, w_g, w_o = (
        tl.load(tile),
        tl.load(tile + H * H),
        tl.load(tile + 2 * H * H),
        tl.load(tile + 3 * H * H),
    )
    stride = row_count * direction_count
    first = (direction * (step_count + 1) * stride + rows) * H + columns[None, :]
    hidden, cell = tl.load(hiddens + first), tl.load(cells + first).to(tl.float32)
    for index in tl.range(step_count, num_stages=STAGES):
        step = index + direction * (step_count - 1 - 2 * index)
        offsets = (step * stride + rows) * (4 * H) + columns[None, :]
        i = tl.sigmoid(tl.dot(hidden, w_i) + tl.load(inputs + offsets))
        f = tl.sigmoid(tl.dot(hidden, w_f) + tl.load(inputs + offsets + H))
        g = _tanh(tl.dot(hidden, w_g) + tl.load(inputs + offsets + 2 * H))
        o = tl.sigmoid(tl.dot(hidden, w_o) + tl.load(inputs + offsets + 3 * H))
        cell = f * cell + i * g
        hidden = (o * _tanh(cell)).to(tl.float16)
        tl.store(gates + offsets, i)
        tl.store(gates + offsets + H, f)
        tl.store(gates + offsets + 2 * H, g)
        tl.store(gates + offsets + 3 * H, o)
        state_offsets = ((step + 1) * stride + rows) * H + columns[None, :]
        tl.store(hiddens + state_offsets, hidden)
        tl.store(cells + state_offsets, cell)


@triton.jit(do_not_specialize=["step_count", "row_count", "direction_count"])
def _backward_kernel(
    output_grads: tl.tensor,
    weights: tl.tensor,
    gates: tl.tensor,
    cells: tl.tensor,
    gate_grads: tl.tensor,
    step_count: tl.tensor,
    row_count: tl.tensor,
    direction_count: tl.tensor,
    H: tl.constexpr,
    B: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    direction = tl.program_id(1)
    columns = tl.arange(0, H)
    rows = ((tl.program_id(0) * B + tl.arange(0, B)) * direction_count + direction)[:, None]
    tile = weights + direction * 4 * H * H + columns[:, None] * H + columns[None, :]
    w_i, w_f, w_g, w_o = (
        tl.load(tile),
        tl.load(tile + H * H),
        tl.load(tile + 2 * H * H),
        tl.load(tile + 3 * H * H),
    )
    stride = row_count * direction_count
    hidden_grad, cell_grad = tl.zeros((B, H), tl.float32), tl.zeros((B, H), tl.float32)
    for index in tl.range(step_count, num_stages=STAGES):
        step = step_count - 1 - index - direction * (step_count - 1 - 2 * index)
        offsets = (step * stride + rows) * (4 * H) + columns[None, :]
        state_offsets = (step * stride + rows) * H + columns[None, :]
        i, f = tl.load(gates + offsets).to(tl.float32), tl.load(gates + offsets + H).to(tl.float32)
        g, o = (
            tl.load(gates + offsets + 2 * H).to(tl.float32),
            tl.load(gates + offsets + 3 * H).to(tl.float32),
        )
        squashed = _tanh(tl.load(cells + state_offsets + stride * H).to(tl.float32))
        previous_cell = tl.load(cells + state_offsets + 2 * direction * stride * H).to(tl.float32)
        hidden_grad += tl.load(output_grads + state_offsets)
        cell_grad += hidden_grad * o * (1 - squashed * squashed)
        o_grad = (hidden_grad * squashed * o * (1 - o)).to(tl.float16)
        i_grad = (cell_grad * g * i * (1 - i)).to(tl.float16)
        f_grad = (cell_grad * previous_cell * f * (1 - f)).to(tl.float16)
        g_grad = (cell_grad * i * (1 - g * g)).to(tl.float16)
        cell_grad *= f
        tl.store(gate_grads + offsets, i_grad)
        tl.store(gate_grads + offsets + H, f_grad)
        tl.store(gate_grads + offsets + 2 * H, g_grad)
        tl.store(gate_grads + offsets + 3 * H, o_grad)
        hidden_grad = tl.dot(
            o_grad, w_o, tl.dot(g_grad, w_g, tl.dot(f_grad, w_f, tl.dot(i_grad, w_i)))
        )


class _Recurrence(torch.autograd.Function):
    """State buffers have one extra step at each end, which holds a direction's initial state."""

    @staticmethod
    def forward(
        context: Any, inputs: Tensor, weights: Tensor, state: tuple[Tensor, Tensor] | None
    ) -> tuple[Tensor, Tensor]:
        step_count, row_count, _ = inputs.shape
        direction_count, _, width = weights.shape
        if row_count % _BLOCK_ROWS:
            raise ValueError(f"row_count is {row_count}; it must be a multiple of {_BLOCK_ROWS}.")
        hiddens, cells = (
            inputs.new_empty(step_count + 2, row_count, direction_count * width) for _ in range(2)
        )
        for index, buffer in enumerate((hiddens, cells)):
            edges = buffer[:: step_count + 1]
            edges.copy_(state[index]) if state else edges.zero_()
        gates = torch.empty_like(inputs)
        _forward_kernel[row_count // _BLOCK_ROWS, direction_count](
            inputs,
            weights,
            gates,
            hiddens,
            cells,
            step_count,
            row_count,
            direction_count,
            width,
            _BLOCK_ROWS,
            _PIPELINE_STAGES,
            num_warps=_WARP_COUNT,
        )
        context.save_for_backward(weights, gates, hiddens, cells)
        last_cell = cells[-2:-1]
        context.mark_non_differentiable(last_cell)
        return hiddens[1:-1], last_cell

    @staticmethod
    def backward(context: Any, output_grads: Tensor, _: Tensor) -> tuple[Tensor, Tensor, None]:
        weights, gates, hiddens, cells = context.saved_tensors
        step_count, row_count, _ = gates.shape
        direction_count, _, width = weights.shape
        gate_grads = torch.empty_like(gates)
        _backward_kernel[row_count // _BLOCK_ROWS, direction_count](
            output_grads.contiguous(),
            weights,
            gates,
            cells,
            gate_grads,
            step_count,
            row_count,
            direction_count,
            width,
            _BLOCK_ROWS,
            _PIPELINE_STAGES,
            num_warps=_WARP_COUNT,
        )
        weight_grads = [
            grads.T @ hiddens[2 * direction :][:step_count].flatten(0, 1).split(width, 1)[direction]
            for direction, grads in enumerate(gate_grads.flatten(0, 1).split(4 * width, 1))
        ]
        return gate_grads, torch.stack(weight_grads), None


def run_fused_lstm(
    lstm: nn.LSTM, inputs: Tensor, state: tuple[Tensor, Tensor] | None
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """Run one layer in float16. Neither `state` nor the next state has a gradient.

    bfloat16 could not resolve a forget gate that is close to 1.
    """
    input_weights, weights, input_biases, biases = zip(*lstm.all_weights, strict=True)
    bias = torch.cat(input_biases) + torch.cat(biases)
    with torch.autocast(inputs.device.type, enabled=False):
        projected = functional.linear(inputs.half(), torch.cat(input_weights).half(), bias.half())
        output, last_cell = _Recurrence.apply(projected, torch.stack(weights).half(), state)
    return output.type_as(inputs), (output[-1:].detach(), last_cell)
