"""Noise injection (Kim and Lerch, 2024) and input-device effects, on batches on any device."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from rtamt.audio.noise_mixing import compute_noise_probability
from rtamt.constants import HOP_SAMPLES, SAMPLE_RATE_HZ
from rtamt_training.recipe import NoiseConfig

_BACKGROUND_PROBABILITY = 0.85  # that an augmented clean clip has faint noise
_BACKGROUND_SNR_DB = (22, 60)
_GAIN_DB = (-26, 8)
_AGC_PROBABILITY = 0.06
_AGC_FRAMES = 48
_CLIPPING_PROBABILITY = 0.04
_LOW_PASS_PROBABILITY = 0.04
_SUPPRESSION_PROBABILITY = 0.04
_SUPPRESSION_FFT_SIZE = 512
_SUPPRESSION_FRAMES = (4, 80)  # of the STFT: for the current power and for the noise estimate
_QUANTIZATION_PROBABILITY = 0.5  # to 16 bits
_MIN_PIANO_RMS = 1e-3  # so that a clip without notes still gets noise


@dataclass(frozen=True, slots=True)
class MixedBatch:
    """Tensors are [batch, samples]. `samples` is `piano + noise` after the nonlinear effects."""

    samples: Tensor
    piano: Tensor
    noise: Tensor
    gain_db: Tensor  # that was applied to the piano
    has_piano: Tensor  # [batch, 1]


def mix_batch(
    piano: Tensor, noise: Tensor, config: NoiseConfig, augment: bool, generator: torch.Generator
) -> MixedBatch:
    """Mix [batch, samples] tensors at random SNRs, at the piano's RMS, and clip to full scale."""
    batch_size, sample_count = piano.shape

    def sample_uniform(low: float = 0, high: float = 1) -> Tensor:
        unit = torch.rand(batch_size, 1, device=piano.device, generator=generator)
        return unit * (high - low) + low

    is_noisy = sample_uniform() < compute_noise_probability(config.cnr)
    has_piano = sample_uniform() >= config.alone_share
    has_background = sample_uniform() < _BACKGROUND_PROBABILITY * augment
    snr_db = torch.where(has_background, sample_uniform(*_BACKGROUND_SNR_DB), torch.inf)
    snr_db = torch.where(is_noisy | ~has_piano, sample_uniform(*config.snr_db), snr_db)
    target_rms = _compute_rms(piano).clamp(min=_MIN_PIANO_RMS)
    piano, noise = piano * has_piano, noise * target_rms / _compute_rms(noise) / 10 ** (snr_db / 20)
    mixture = piano + noise
    mixture_rms = _compute_rms(mixture)
    gain_db = 20 * torch.log10(target_rms / mixture_rms.clamp(min=1e-3 * _MIN_PIANO_RMS))
    gain_db = gain_db * snr_db.isfinite()
    if augment:
        power = smooth_power(mixture, _AGC_FRAMES) / mixture_rms.square().clamp(min=1e-12)
        strength = sample_uniform(0.3, 0.9) * (sample_uniform() < _AGC_PROBABILITY)
        gain_db = gain_db + sample_uniform(*_GAIN_DB) - 10 * torch.log10(power + 0.01) * strength
    gain_db = functional.interpolate(gain_db[:, None], sample_count, mode="linear")[:, 0]
    gain = 10 ** (gain_db / 20)
    piano, noise = piano * gain, noise * gain
    samples = (piano + noise).clamp(-1, 1)
    if augment:
        limit = samples.abs().amax(1, keepdim=True) * sample_uniform(0.25, 0.8)
        limit = torch.where(sample_uniform() < _CLIPPING_PROBABILITY, limit, 1.0)
        samples = samples.clamp(-limit, limit)
        filtered = _apply_low_pass(samples, sample_uniform(3400, 7500))
        samples = torch.where(sample_uniform() < _LOW_PASS_PROBABILITY, filtered, samples)
        suppressed = _suppress_noise(samples, sample_uniform(1, 4), sample_uniform(-45, -12))
        samples = torch.where(sample_uniform() < _SUPPRESSION_PROBABILITY, suppressed, samples)
        quantized = (samples * 2**15).round() / 2**15
        samples = torch.where(sample_uniform() < _QUANTIZATION_PROBABILITY, quantized, samples)
    return MixedBatch(samples, piano, noise, gain_db, has_piano)


def smooth_power(audio: Tensor, frame_count: int) -> Tensor:
    """[batch, samples] -> [batch, hops]: the mean power of the last `frame_count` hops."""
    power = audio.unfold(1, HOP_SAMPLES, HOP_SAMPLES).var(2, correction=0)
    return functional.avg_pool1d(functional.pad(power, (frame_count - 1, 0)), frame_count, 1)


def _compute_rms(audio: Tensor) -> Tensor:
    return audio.square().mean(1, keepdim=True).sqrt()


def _suppress_noise(audio: Tensor, subtraction_factor: Tensor, floor_db: Tensor) -> Tensor:
    """Apply spectral subtraction, which also removes held notes, as a laptop's driver does."""
    window = torch.hann_window(_SUPPRESSION_FFT_SIZE, device=audio.device)
    spectrum = torch.stft(audio, len(window), window=window, return_complex=True)
    power = spectrum.abs().square() + 1e-20
    current, noise = (
        functional.avg_pool1d(functional.pad(power, (frame_count - 1, 0)), frame_count, 1)
        for frame_count in _SUPPRESSION_FRAMES
    )
    gain = 1 - subtraction_factor[:, None] * noise / current
    gain = gain.clamp(min=10 ** (floor_db[:, None] / 20))
    return torch.istft(spectrum * gain, len(window), window=window, length=audio.shape[1])


def _apply_low_pass(audio: Tensor, cutoff_hz: Tensor) -> Tensor:
    frequency_hz = torch.fft.rfftfreq(audio.shape[1], 1 / SAMPLE_RATE_HZ, device=audio.device)
    response = torch.sigmoid((cutoff_hz - frequency_hz) / 40)
    filtered: Tensor = torch.fft.irfft(torch.fft.rfft(audio) * response, audio.shape[1])
    return filtered
