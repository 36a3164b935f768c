"""One set of weights from several imputations, with standard errors by Rubin's rules."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skcausalmiss._indices import marked
from skcausalmiss._methods.given import averaged
from skcausalmiss._nodes.design import JITTER, Design, Slots
from skcausalmiss._nodes.family import Linear
from skcausalmiss._nodes.newton import PRIOR_SD, LikelihoodFamily, coefficients_of, spans_of
from skcausalmiss._sem.chain import Part, Plan
from skcausalmiss._sem.effects import SHIFT
from skcausalmiss._sem.equations import Equations
from skcausalmiss._sem.forms.form import BATCH_CELLS, Form
from skcausalmiss._sem.layout import Layout

GRADIENT_ROWS = 2000  # over which a weight's gradient in the coefficients is averaged


class Pooled(NamedTuple):
    """Equations by Rubin's rules. The variances are NaN for a strength, and 0 without an edge."""

    groups: list[Equations]
    within: np.ndarray  # the variance that each weight would have if nothing were missing
    between: np.ndarray  # what the gaps add to it; NaN with a single imputation


class _Estimate(NamedTuple):
    equations: Equations
    coefficients: Tensor  # (nodes, predictors, slots + 1)
    covariance: Tensor  # of each predictor's coefficients


def rubins_rules(completions: Iterable[Design], plan: Plan) -> Pooled:
    """Fit the columns' equations to each completed table, and pool them.

    The variances of the coefficients become those of the weights by the delta method.
    """
    layout, estimates = plan[0].form.layout, [list[_Estimate]() for _ in plan]
    for design in completions:
        for part, fits in zip(plan, estimates, strict=True):
            fits.append(_estimate(part, design, fits[-1].equations if fits else None))
    groups, (within, between) = [], np.zeros((2, layout.n_columns, layout.n_columns))
    for part, fits in zip(plan, estimates, strict=True):
        equations, coefficients, covariances = zip(*fits, strict=True)
        groups.append(averaged(equations))
        gradients, m = _gradients(groups[-1], layout, design, _slots(part, design)), len(fits)
        covariance = torch.stack(covariances).mean(dim=0)
        variances = torch.einsum("ncps,npst,ncpt->nc", gradients, covariance, gradients)
        weights = torch.einsum("ncps,mnps->mnc", gradients, torch.stack(coefficients))
        spread = (weights - weights.mean(dim=0)).square().sum(dim=0) / (m - 1)
        within[part.nodes] = variances.cpu().numpy()
        between[part.nodes] = (1 + 1 / m) * spread.cpu().numpy()
    return Pooled(groups, within, between)


def _slots(part: Part, design: Design) -> Slots:
    assert isinstance(part.form, Form)
    return design.slots(part.form.terms_of(part.parents))


def _estimate(part: Part, design: Design, earlier: Equations | None) -> _Estimate:
    """Fit some equations. A table of log odds stands in by the line that is nearest to it."""
    equations = part.form.fit(design, part.nodes, part.parents, earlier)
    if isinstance(equations.family, LikelihoodFamily):  # from a start, a fit is one Newton step
        equations = part.form.fit(design, part.nodes, part.parents, equations)
    slots, family = _slots(part, design), equations.family
    # Least squares reads every row, and the other families only the sample.
    n_rows = design.n_rows if equations.is_linear_gaussian else design.n_sampled
    freedom = (n_rows - 1 - slots.used.sum(dim=1)).clamp(min=1) / design.sample.shape[1]
    blocks = design.sample.split(max(1, BATCH_CELLS // slots.terms.numel()), dim=1)
    sums = sum(_sandwich_sums(equations, replace(design, z=z), slots) for z in blocks)
    width = slots.terms.shape[1] + 1
    curvature, variance, fitted = (sums * freedom[:, None, None, None]).split(width, dim=3)
    prior = (spans_of(slots, design) / PRIOR_SD).square() * (not family.has_density)
    unused = torch.nn.functional.pad(~slots.used, (0, 1))
    ridge = (prior + unused + JITTER).diag_embed()[:, None]
    inverse = torch.linalg.inv_ex(curvature + ridge).inverse
    covariance = inverse @ (variance + ridge) @ inverse
    if isinstance(equations.predictor, Linear):
        return _Estimate(equations, coefficients_of(equations.predictor, slots), covariance)
    return _Estimate(equations, (inverse @ fitted)[..., 0], covariance)


def _sandwich_sums(equations: Equations, design: Design, slots: Slots) -> Tensor:
    """Return the curvature, the slope's variance and the predictors' projection, side by side."""
    z, inputs = design.sample, design.inputs(slots).double()[:, None]
    predictors = equations.predictor(z)
    curvatures, variances = (
        inputs * of_rows[:, :, None]
        for of_rows in equations.family.sandwich(predictors, z[equations.nodes])
    )
    fitted = curvatures @ predictors.double()[..., None]
    return torch.cat([curvatures @ inputs.mT, variances @ inputs.mT, fitted], dim=3)


def _gradients(group: Equations, layout: Layout, design: Design, slots: Slots) -> Tensor:
    """Return the gradient of each edge's weight, as (nodes, columns, predictors, slots + 1)."""
    z, (n_nodes, width) = design.z[:, :GRADIENT_ROWS], slots.terms.shape
    shape = n_nodes, layout.n_columns, len(group.family.predictor_names), width + 1
    gradients = z.new_zeros(shape)
    is_slope = layout.is_number[: layout.n_columns] & group.family.is_number
    for cause in marked(group.parents.any(axis=0) & is_slope).tolist():
        rows, variable = marked(group.parents[:, cause]), layout.variables[cause]
        children, own = group[rows], Slots(slots.terms[rows], slots.used[rows])
        is_label = layout.families[cause].is_label
        ends = variable.levels if is_label else (z[cause] - SHIFT, z[cause] + SHIFT)
        distance = variable.high - variable.low if is_label else 2 * SHIFT
        for sign, value in zip((-1, 1), ends, strict=True):
            moved = z.clone()
            moved[cause] = value
            layout.refresh(moved, [cause])
            inputs = Design(moved, design.n_rows, design.spans).inputs(own).double()
            slopes = _response_slopes(children, moved)
            gradients[rows, cause] += sign * slopes @ inputs.mT / (distance * z.shape[1])
    gradients[torch.as_tensor(group.parents & ~is_slope, device=z.device)] = torch.nan
    return gradients


def _response_slopes(group: Equations, z: Tensor) -> Tensor:
    """Return the slope of each row's response in each predictor."""
    predictors, response = group.predictor(z), group.family.response
    steps = SHIFT * z.new_ones(predictors.shape[1]).diag()[..., None]
    changes = [response(predictors + step) - response(predictors - step) for step in steps]
    return torch.cat(changes, dim=1).double() / (2 * SHIFT)
