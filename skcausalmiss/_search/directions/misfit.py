"""How far each equation's residuals still depend on its parents."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._nodes.design import Design
from skcausalmiss._nodes.family import Linear
from skcausalmiss._search.directions.curves import line_and_bends, orthonormal
from skcausalmiss._sem.equations import Equations
from skcausalmiss._sem.forms.form import Costs
from skcausalmiss._sem.model import Model

TEST_ROWS = 3000  # more would find flaws too small to turn an edge
FAR = 4.0  # in typical residuals: a few far values must not decide a test
FLAWED = 3.0  # standard deviations of a test's statistic
TOLERATED = 0.7  # of them, on average: three Gaussians miss a little of any sharp noise


class Misfit(NamedTuple):
    """A chi-square test for each edge, as [effect, cause]. With no freedom there was none.

    Its coarse part is that of a single bend and a widening spread. Those two are what a hidden
    cause or an error of measurement leaves, and the whole test dilutes them.
    """

    statistic: Costs
    freedom: Costs
    coarse: Costs
    coarse_freedom: Costs

    @classmethod
    def of(cls, model: Model, design: Design) -> Self:
        """Test for a bend in the mean and, where there is a noise, for a change in its shape."""
        z, d = design.sample[:, :TEST_ROWS], model.layout.n_columns
        curves, n = line_and_bends(z[:d]), z.shape[1]
        bends, tests = curves[:, 1:].flatten(0, 1), np.zeros((4, d, d))
        has_parents = np.pad(model.edges.any(axis=1), (0, model.layout.n_nodes - d))
        for group in model.among(has_parents):
            slopes = _as_scored(group, design).derivatives(z)[0]
            slopes = slopes - slopes.mean(dim=2, keepdim=True)
            slopes /= slopes.abs().mean(dim=2, keepdim=True).clamp(min=1e-20)
            variances = slopes.square() @ bends.square().T
            parts = [(slopes @ bends.T).square() / variances.clamp(min=1e-20)]
            if group.family.has_density:
                parts.append((_waves(slopes[:, 0]) @ curves.flatten(0, 1).T).square() / n)
            for part in parts:
                counted = torch.stack([part, part.sign()]).unflatten(3, (d, -1))
                sums = torch.cat([counted.sum(dim=(2, 4)), counted[:, :, 0, :, 0]])
                tests[:, group.nodes] += sums.cpu().numpy()
        tests[::2] *= min(design.n_rows / n, 1)
        return cls(*tests * model.edges)

    @property
    def surprise(self) -> Costs:
        """Each statistic as a standard normal value (Wilson and Hilferty), and 0 without a test."""
        freedom = self.freedom.clip(min=1)
        spread = 2 / (9 * freedom)
        normal = (np.cbrt(self.statistic / freedom) - 1 + spread) / np.sqrt(spread)
        return np.where(self.freedom > 0, normal, 0.0)

    @property
    def fits(self) -> bool:
        """Whether no test fails, or all together (Stouffer) are within chance of tolerable."""
        surprises = self.surprise[self.freedom > 0]
        limit = TOLERATED * len(surprises) + 2 * np.sqrt(len(surprises))
        return bool((surprises <= FLAWED).all() or surprises.sum() <= limit)


def _as_scored(group: Equations, design: Design) -> Equations:
    """Put a line with a noise back at least squares: a noisier estimate would look like a flaw."""
    if not (group.family.has_density and isinstance(group.predictor, Linear)):
        return group
    slots = design.slots((group.predictor.weights[:, 0] != 0).cpu().numpy())
    return replace(group, predictor=group.family.regress(design, slots).predictor)


def _waves(residuals: Tensor) -> Tensor:
    """Return functions with a mean slope of zero, which a small error in the weights leaves be."""
    rates = residuals.new_tensor([0.8, 1.6])[:, None]
    angles = residuals[:, None] * rates
    cos, sin, line = angles.cos(), angles.sin(), residuals.clamp(-FAR, FAR)[:, None] * rates
    even, odd = cos + sin.mean(2, keepdim=True) * line, sin - cos.mean(2, keepdim=True) * line
    return orthonormal(torch.cat([even, odd], dim=1))
