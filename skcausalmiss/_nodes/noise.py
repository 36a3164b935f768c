"""The noise of a measured column: a mixture of three Gaussians, fitted to a histogram."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import torch
from torch import Tensor

from skcausalmiss._indices import Indices
from skcausalmiss._nodes.family import pick

# Bins are even in z / (|z| + WARP): fine near zero, and with room for any tail.
BINS, WARP = 128, 3.0
MIN_SCALE = 1e-6
MIN_WIDTH = 0.1  # a narrower component would only describe a few rows
# Two Gaussian values, rounded to a grid of h standard deviations, tie with the chance h / 3.5. A
# component that is half as wide again as h cannot describe the rounding, or the heaps, instead.
WIDTH_PER_TIE, WIDEST_FLOOR, TIE_ROWS = 5.3, 0.9, 1000
PRIOR_ROWS = 2.0  # imaginary standard Gaussian residuals in each component
STEPS, MOMENTUM = 10, 0.8  # of EM, which would need hundreds of plain steps
STEP_ROWS = 500  # cost about as much to count as one step; a refit takes no more steps than that
# Shares, centres and widths. The second is lopsided, so that EM can also reach skewed shapes.
FLAT_START = (0.3, 0.4, 0.3), (-1.1, 0.0, 1.1), (0.5, 0.6, 0.5)
PEAKED_START = (0.35, 0.4, 0.25), (-0.5, -0.1, 0.85), (0.7, 0.45, 1.3)
CACHED_CELLS = 2**17  # residuals whose components a CPU holds at once
LOG2_E = 1 / math.log(2)  # exp2 is several times faster than exp on some CPUs
GAUSSIAN_DEVIANCE = math.log(2 * math.pi) + 1  # for each value of unit variance


@dataclass(frozen=True)
class Noise:
    """Node ``i`` has the noise ``scale[i] * z``, with z from a mixture of about unit variance."""

    scale: Tensor  # (nodes, 1)
    shares: Tensor  # (nodes, components), like the next two
    centres: Tensor
    widths: Tensor
    narrowest: Tensor  # (nodes, 1): the least width

    @classmethod
    def gaussian(cls, scale: Tensor) -> Self:
        """Return Gaussian noise with the given standard deviations."""
        ones = torch.ones_like(scale).view(-1, 1)
        return cls(scale.view(-1, 1).clamp(min=MIN_SCALE), ones, 0 * ones, ones, MIN_WIDTH * ones)

    @classmethod
    def unfitted(cls, columns: list[Tensor]) -> Self:
        """Return standard noise that will be no finer than the known values of each column."""
        counts = (known[:TIE_ROWS].unique(return_counts=True)[1].double() for known in columns)
        ties = torch.stack([n @ (n - 1) / n.sum().clamp(min=1) ** 2 for n in counts])
        narrowest = (WIDTH_PER_TIE * ties).clamp(MIN_WIDTH, WIDEST_FLOOR)[:, None]
        return replace(cls.gaussian(torch.ones_like(ties)), narrowest=narrowest)

    def __getitem__(self, rows: Indices) -> Noise:
        index = torch.as_tensor(rows, device=self.scale.device)
        return Noise(*(part.index_select(0, index) for part in vars(self).values()))

    @property
    def is_gaussian(self) -> bool:
        """Whether there is a single component."""
        return self.shares.shape[1] == 1

    def refit(self, residuals: Tensor, n_rows: float, used: Tensor | None = None) -> Noise:
        """Step towards the mixture of mean zero that fits the ``used`` cells of ``residuals``."""
        scale, counts = _histograms(residuals, n_rows, used)
        start = torch.stack([self.shares.log(), self.centres, self.widths.log()]).float()
        steps = min(max(residuals.shape[1] // STEP_ROWS, 3), STEPS)
        parts = self._improve(counts) if self.is_gaussian else self._improve(counts, start, steps)
        log_sizes, centres, log_widths = parts
        shares = log_sizes.double().softmax(dim=1)
        centres = centres - (shares * centres).sum(dim=1, keepdim=True)
        return Noise(scale.double(), shares, centres, log_widths.double().exp(), self.narrowest)

    def shape_gain(self, residuals: Tensor, n_rows: float, used: Tensor | None = None) -> Tensor:
        """Return the deviance that a mixture saves over a Gaussian, for each node."""
        _, counts = _histograms(residuals, n_rows, used)
        log_sizes, centres, log_widths = self._improve(counts)
        parts = torch.stack([log_sizes.log_softmax(dim=1), centres, log_widths])
        log_densities = _log_components(parts).logsumexp(dim=1)
        return (counts.double() * (2 * log_densities + 1)).sum(dim=1).clamp_(min=0)

    def with_mean_factor_one(self) -> Noise:
        """Shift the noise so that its exponential has the mean 1."""
        logs = self.shares.log() + self.scale * (self.centres + self.scale * self.widths**2 / 2)
        return replace(self, centres=self.centres - logs.logsumexp(1, keepdim=True) / self.scale)

    def log_density(self, residuals: Tensor) -> Tensor:
        """Return the log density of each residual."""
        result = torch.empty_like(residuals, dtype=torch.float32)
        n_rows = max(1, CACHED_CELLS // len(residuals)) if residuals.is_cpu else result.numel()
        for part, out in zip(residuals.split(n_rows, 1), result.split(n_rows, 1), strict=True):
            terms, log2_peak = self._relative_densities(part)
            torch.add(terms.sum(dim=1).log2_(), log2_peak[:, 0], out=out)
        return result.div_(LOG2_E).sub_((self.scale * math.sqrt(2 * math.pi)).log().float())

    def slopes(self, residuals: Tensor) -> Tensor:
        """Return the derivative of each log density in the mean."""
        densities = self._relative_densities(residuals)[0]
        precisions = (self.widths * self.scale) ** -2
        parts = torch.stack([precisions**0, precisions, precisions * self.centres * self.scale], 1)
        total, precision, offset = (parts.float() @ densities).unbind(dim=1)
        return (precision * residuals - offset) / total

    def draw_components(self, residuals: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
        """Draw the component behind each residual, and return its mean and precision."""
        component = pick(self._relative_densities(residuals)[0], uniform)
        means, precisions = self.centres * self.scale, (self.widths * self.scale) ** -2
        return means.gather(1, component), precisions.gather(1, component)

    def draw(self, uniform: Tensor) -> Tensor:
        """Let each uniform number choose a component, and what is left of it the value."""
        component = pick(self.shares[..., None].float(), uniform)
        shares, ends, centres, widths = (
            part.gather(1, component)
            for part in (self.shares, self.shares.cumsum(dim=1), self.centres, self.widths)
        )
        normal = torch.special.ndtri((1 - (ends - uniform) / shares).clamp_(1e-6, 1 - 1e-6))
        return self.scale * (centres + widths * normal)

    def _relative_densities(self, residuals: Tensor) -> tuple[Tensor, Tensor]:
        """Return each component's density over the largest, and the base-2 log of the largest."""
        slope = math.sqrt(LOG2_E / 2) / self.widths
        parts = (self.shares / self.widths).log2(), -self.centres * slope, slope / self.scale
        height, offset, slope = torch.stack(parts).float()[..., None]
        distance = (residuals.float()[:, None] * slope).add_(offset).clamp_(-1e15, 1e15)
        log2_terms = distance.square_().neg_().add_(height)
        log2_peak = log2_terms.amax(dim=1, keepdim=True)
        # The floor avoids subnormal numbers, which are slow.
        return log2_terms.sub_(log2_peak).clamp_(min=-100).exp2_(), log2_peak

    def _improve(self, counts: Tensor, parts: Tensor | None = None, steps: int = STEPS) -> Tensor:
        """Take EM steps from ``parts``, or else from a start that suits the first four moments."""
        powers = _powers(counts.device)
        if parts is None:
            size, _, _, third, fourth = (counts @ powers).T[..., None]
            flat, peaked = counts.new_tensor([FLAT_START, PEAKED_START])[:, :, None]
            shares, centres, widths = torch.where(fourth < 2.7 * size, flat, peaked)
            parts = torch.stack([shares.log(), centres * third.sign(), widths.log()])
        ahead, weighted = parts, counts[..., None] * powers[:, :3]
        prior = counts.new_tensor([PRIOR_ROWS, 0, PRIOR_ROWS])
        least = self.narrowest.float().square()
        for _ in range(steps):
            # The floor avoids subnormal numbers, which are slow.
            membership = _log_components(ahead).softmax(dim=1).clamp_(min=1e-20)
            size, total, squares = torch.baddbmm(prior, membership, weighted).unbind(dim=2)
            centres = total / size
            variances = (squares / size).addcmul_(centres, centres, value=-1).clamp_(min=least)
            earlier, parts = parts, torch.stack([size.log(), centres, variances.log_().div_(2)])
            ahead = earlier.lerp(parts, 1 + MOMENTUM)
        return parts


def _histograms(residuals: Tensor, n_rows: float, used: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return the scale of each row of ``residuals``, and the counts of its standardised values."""
    z, (n_nodes, n) = residuals.float(), residuals.shape
    sizes = n if used is None else used.sum(dim=1, keepdim=True).clamp(min=1)
    z = z if used is None else z * used
    z = z - z.sum(dim=1, keepdim=True) / sizes
    z = z if used is None else z.mul_(used)
    scale = (torch.linalg.vector_norm(z, dim=1, keepdim=True) / sizes**0.5).clamp_(min=MIN_SCALE)
    bins = z.div_(z.abs().add_(WARP * scale)).add_(1).mul_(BINS / 2).clamp_(0, BINS - 1).int()
    bins += BINS * torch.arange(n_nodes, dtype=torch.int32, device=z.device)[:, None]
    counts = bins.flatten().bincount(None if used is None else used.flatten(), n_nodes * BINS)
    return scale, counts.view(n_nodes, BINS).float() * (n_rows / n)


@cache
def _powers(device: torch.device) -> Tensor:
    """Return the middle of each bin to the powers 0 to 4, as (bins, 5)."""
    warped = (torch.arange(BINS, dtype=torch.float32, device=device) + 0.5) / (BINS / 2) - 1
    with torch.inference_mode(False):
        return (WARP * warped / (1 - warped.abs()))[:, None] ** torch.arange(5, device=device)


def _log_components(parts: Tensor) -> Tensor:
    """Return (nodes, components, bins), given the log sizes, the centres and the log widths."""
    log_sizes, centres, log_widths = parts[..., None]
    distance = (_powers(parts.device)[:, 1] - centres).div_(log_widths.exp())
    return torch.addcmul(log_sizes - log_widths, distance, distance, value=-0.5)
