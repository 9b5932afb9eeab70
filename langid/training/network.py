"""The CNN/LSTM, with statistics pooling as in x-vectors (Snyder et al., 2018)."""

import torch
from speechbrain.processing.features import Filterbank
from torch import Tensor, nn
from torch.nn import functional

from langid.audio.line import LINE_RATE_HZ

_BANDS, _WINDOW_SAMPLES, _HOP_SAMPLES = 40, 200, 80
_RANGE_DB = 60
_LEAST_VARIANCE = 1e-4
_BATCH_EPSILON = 1e-5


class _Standardise(nn.Module):
    """BatchNorm1d, which SpeechBrain would swap for a GPU-only kind under torchrun."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))

    def forward(self, values: Tensor) -> Tensor:
        learning = self.training and len(values) > 1
        return functional.batch_norm(
            values, self.running_mean, self.running_var, training=learning, eps=_BATCH_EPSILON
        )


class _LogMel(nn.Module):
    """SpeechBrain's `Fbank`, with the STFT as a convolution, which ONNX Runtime runs far faster."""

    basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.filters = Filterbank(
            _BANDS, f_min=100, f_max=LINE_RATE_HZ // 2, n_fft=_WINDOW_SAMPLES,
            sample_rate=LINE_RATE_HZ, top_db=_RANGE_DB,
        )  # fmt: skip
        basis = torch.fft.rfft(torch.hamming_window(_WINDOW_SAMPLES).diag()).T
        self.register_buffer("basis", torch.cat([basis.real, basis.imag])[:, None], False)

    def forward(self, samples: Tensor) -> Tensor:
        """(batch, samples) -> decibels, of shape (batch, frames, bands)."""
        spectrum = functional.conv1d(
            samples[:, None], self.basis, stride=_HOP_SAMPLES, padding=_WINDOW_SAMPLES // 2
        )
        real, imaginary = (spectrum * spectrum).chunk(2, 1)
        return torch.as_tensor(self.filters((real + imaginary).mT))


class Network(nn.Module):
    """Takes a batch of equal lengths: encoder features, or samples if `feature_width` is 1."""

    def __init__(self, feature_width: int, width: int, outputs: int) -> None:
        super().__init__()
        self.feature_width = feature_width
        self.filterbank, self.standardise = None, None
        # Each convolution's inputs, kernel and stride. Both front ends reach steps of 80 ms.
        shapes = [(feature_width, 1, 1)]
        if feature_width == 1:
            self.filterbank = _LogMel()
            # At first the pooled values hardly differ between snippets, so nothing is learnt.
            self.standardise = _Standardise(2 * width)
            shapes = [(_BANDS, 5, 2), (width, 3, 2), (width, 3, 2)]
        self.entry = nn.ModuleList(nn.Conv1d(n, width, k, s, k // 2) for n, k, s in shapes)
        self.context = nn.Conv1d(width, width, 3, padding=1)
        self.lstm = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.embed = nn.Linear(2 * width, width)
        self.output = nn.Linear(width, outputs)

    def forward(self, features: Tensor) -> Tensor:
        return torch.as_tensor(self.output(self._dropped(self.embedding(features), 0.2)))

    def embedding(self, features: Tensor) -> Tensor:
        hidden = features
        if self.filterbank:
            decibels = self.filterbank(features[..., 0])
            hidden = (decibels - decibels.mean(1, keepdim=True)) / 10
        hidden = self._dropped(hidden, 0.1 if self.filterbank else 0.3)
        for convolution in self.entry:
            hidden = _normed(_convolved(convolution, hidden)).relu()
        hidden = hidden + _convolved(self.context, self._dropped(hidden, 0.1)).relu()
        hidden = hidden + self.lstm(hidden)[0]
        spread = (hidden.var(1, correction=0) + _LEAST_VARIANCE).sqrt()
        pooled = torch.cat([hidden.mean(1), spread], 1)
        if self.standardise:
            pooled = self.standardise(pooled)
        return _normed(self.embed(pooled))

    def _dropped(self, hidden: Tensor, share: float) -> Tensor:
        if not self.training:
            return hidden
        # Channel dropout: neighbouring steps are so alike that dropping single values does little.
        shape = (len(hidden), *[1] * (hidden.dim() - 2), hidden.shape[-1])
        return hidden * functional.dropout(hidden.new_ones(shape), share)


def _normed(hidden: Tensor) -> Tensor:
    return functional.layer_norm(hidden, hidden.shape[-1:])


def _convolved(convolution: nn.Module, hidden: Tensor) -> Tensor:
    assert isinstance(convolution, nn.Conv1d)
    if convolution.kernel_size == (1,):
        return functional.linear(hidden, convolution.weight[..., 0], convolution.bias)
    return torch.as_tensor(convolution(hidden.transpose(1, 2))).transpose(1, 2)
