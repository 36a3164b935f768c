"""Each family against statsmodels, and against its own density."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
import statsmodels.api as sm
import torch
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

from skcausalmiss._data import Variable
from skcausalmiss._nodes import FAMILIES
from skcausalmiss._nodes.design import Design
from skcausalmiss._nodes.family import Column, Linear, NodeFamily
from skcausalmiss._nodes.positive import Logarithm, Multiplicative

N = 4000
RNG = np.random.default_rng(0)
X = RNG.uniform(-1.5, 1.5, (N, 2)) @ [[1, 0.4], [0, 1]]
WITH_CONSTANT = sm.add_constant(X, prepend=False)
SIGNAL = X @ [0.8, -0.5]
Y = {
    "continuous": 1 + SIGNAL + RNG.exponential(size=N),
    "binary": 1.0 * (SIGNAL + RNG.logistic(size=N) > 0.5),
    "nominal": 1.0 * (np.outer(SIGNAL, [0, 1, -1]) + RNG.gumbel(size=(N, 3))).argmax(axis=1),
    "ordinal": 1.0 * np.digitize(SIGNAL + RNG.logistic(size=N), [-1, 0.2, 2]),
    "count": 1.0 * RNG.poisson(RNG.gamma(3, np.exp(0.5 + SIGNAL) / 3)),
    # The shape of this noise follows a parent, so a fit to the logarithms would miss the mean.
    "log-linear": np.exp(SIGNAL) * RNG.gamma(4 + 2 * X[:, 0], 1 / (4 + 2 * X[:, 0])),
    "semicontinuous": (X[:, 1] + RNG.logistic(size=N) > 0) * RNG.lognormal(SIGNAL / 2, 0.4),
}
SOME_ROWS = slice(0, 3)


class Fitted(NamedTuple):
    family: NodeFamily
    predictor: Linear
    z: torch.Tensor

    @property
    def coefficients(self):
        """The weights of X and then the intercept, for each predictor."""
        weights, intercepts = (part[0].numpy() for part in self.predictor)
        return np.column_stack([weights[:, 1:3], intercepts])

    @property
    def log_likelihood(self):
        return self.family.log_density(self.predictor(self.z), self.z[:1]).double().sum().item()


@cache
def fitted(name):
    y = torch.tensor(Y[name])
    kind = "continuous" if name == "log-linear" else name
    levels = tuple(np.unique(Y[name])) if kind in ("binary", "nominal", "ordinal") else ()
    variable = Variable(kind, y.min().item(), y.max().item(), levels, step=1.0, pile=0.0)
    column, logarithm = Column(0, variable, y), Logarithm(0.0, y[y > 0].min().item())
    family = FAMILIES[kind].of([column])
    if name == "log-linear":
        family = Multiplicative.above([column], [logarithm], np.array([3]))
    z = torch.cat([y[None], torch.tensor(X.T), logarithm(y)])
    design = Design(z, N, torch.ones_like(z[:, 0]))
    slots = design.slots(np.array([[False, True, True, False]]))
    return Fitted(*family.refit(design, slots, None), z)


def poisson_regression(y, inputs):
    return sm.GLM(y, inputs, sm.families.Poisson()).fit().params


def test_the_additive_mean_is_that_of_least_squares():
    peer = sm.OLS(Y["continuous"], WITH_CONSTANT).fit()
    assert_allclose(fitted("continuous").coefficients[0], peer.params, atol=1e-6)
    assert fitted("continuous").log_likelihood > peer.llf + 0.2 * N


def test_logistic_regression():
    peer = sm.Logit(Y["binary"], WITH_CONSTANT).fit(disp=False)
    assert_allclose(fitted("binary").coefficients[0], peer.params, atol=1e-3)
    assert fitted("binary").log_likelihood == pytest.approx(peer.llf, abs=0.02)


def test_multinomial_regression():
    peer = sm.MNLogit(Y["nominal"], WITH_CONSTANT).fit(disp=False)
    assert_allclose(fitted("nominal").coefficients, peer.params.T, atol=1e-3)
    assert fitted("nominal").log_likelihood == pytest.approx(peer.llf, abs=0.02)


def test_ordered_logit():
    model = OrderedModel(Y["ordinal"], X, distr="logit")
    peer, ours = model.fit(method="bfgs", disp=False), fitted("ordinal")
    cuts = np.append(0, ours.family.cuts[0]) - ours.coefficients[0, -1]
    assert_allclose(ours.coefficients[0, :2], peer.params[:2], atol=2e-3)
    assert_allclose(cuts, model.transform_threshold_params(peer.params)[1:-1], atol=3e-3)
    assert ours.log_likelihood == pytest.approx(peer.llf, abs=0.02)


def test_negative_binomial_regression():
    peer, ours = sm.NegativeBinomial(Y["count"], WITH_CONSTANT).fit(disp=False), fitted("count")
    assert_allclose(ours.coefficients[0], peer.params[:-1], atol=2e-3)
    assert (-ours.family.log_size).exp().item() == pytest.approx(peer.params[-1], rel=0.01)
    assert ours.log_likelihood == pytest.approx(peer.llf, abs=0.05)


def test_the_log_linear_mean_solves_poissons_equations():
    peer = poisson_regression(Y["log-linear"], WITH_CONSTANT)
    assert_allclose(fitted("log-linear").coefficients[0], peer, atol=1e-3)


def test_both_parts_of_the_two_part_model():
    y, (first, second) = Y["semicontinuous"], fitted("semicontinuous").coefficients
    assert_allclose(first, sm.Logit(y > 0, WITH_CONSTANT).fit(disp=False).params, atol=1e-3)
    assert_allclose(second, poisson_regression(y[y > 0], WITH_CONSTANT[y > 0]), atol=1e-3)


def distribution(name):
    """Return some rows' predictors, the values that can occur, and the chance of each by row."""
    family, predictor, z = fitted(name)
    edges = np.linspace(-15, 20, 7001) if name == "continuous" else np.geomspace(1e-4, 500, 7001)
    values, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    if name == "semicontinuous":
        values, widths = np.append(0, values), np.append(1, widths)
    elif not family.has_density:
        values, widths = np.arange(300.0 if name == "count" else Y[name].max() + 1), 1
    predictors = predictor(z[:, SOME_ROWS])
    logs = [
        family.log_density(row[..., None].repeat(1, 1, len(values)), torch.tensor(values)[None])
        for row in predictors.unbind(dim=2)
    ]
    return predictors, values, torch.cat(logs).exp().numpy() * widths


@pytest.mark.parametrize("name", Y)
def test_the_density_sums_to_one_and_has_the_mean(name):
    predictors, values, chances = distribution(name)
    assert_allclose(chances.sum(axis=1), 1, atol=1e-3)
    expected = chances.T if name == "nominal" else [chances @ values]
    assert_allclose(fitted(name).family.mean(predictors)[0], expected, rtol=2e-3, atol=1e-4)


@pytest.mark.parametrize("name", Y)
def test_the_draws_follow_the_density_and_have_its_mean(name):
    predictors, values, chances = distribution(name)
    uniform = (torch.arange(20_000.0)[None] + 0.5) / 20_000
    for row, of_row in zip(predictors.unbind(dim=2), chances, strict=True):
        draws = fitted(name).family.draw(row[..., None].repeat(1, 1, 20_000), uniform)[0].numpy()
        shares = np.searchsorted(np.sort(draws), values, side="right") / len(draws)
        assert_allclose(shares, of_row.cumsum(), atol=0.005)
        assert draws.mean() == pytest.approx(of_row @ values, rel=0.005, abs=1e-3)


@pytest.mark.parametrize("name", Y)
def test_the_derivatives_are_those_of_the_fitted_objective(name):
    family, predictor, z = fitted(name)
    predictors, y, step = predictor(z[:, :200]), z[:1, :200], 0.05

    def objective(at):
        """The log density, or that of a Gaussian where least squares fits the predictor."""
        if name not in ("continuous", "log-linear", "semicontinuous"):
            return family.log_density(at, y)[0]
        noise = family.rest.noise if name == "semicontinuous" else family.noise
        centre = (noise.scale * noise.shares * noise.centres).sum()
        response = y[0] if name == "continuous" else z[3, :200]
        gaussian = -((response - centre - at[0, -1]) / noise.scale[0]).square() / 2
        if name != "semicontinuous":
            return gaussian
        return torch.where(
            y[0] > 0, at[0, 0].sigmoid().log() + gaussian, (-at[0, 0]).sigmoid().log()
        )

    slopes, curvatures = family.derivatives(predictors, y)
    for k, shift in enumerate(step * torch.eye(predictors.shape[1])[..., None]):
        below, at, above = (objective(predictors + sign * shift) for sign in (-1, 0, 1))
        assert_allclose(slopes[0, k], (above - below) / (2 * step), rtol=0.01, atol=2e-3)
        assert_allclose(curvatures[0, k], (2 * at - above - below) / step**2, rtol=0.01, atol=0.02)


@pytest.mark.parametrize("name", ["continuous", "log-linear", "semicontinuous", "count"])
def test_a_value_far_outside_the_fitted_range_has_a_finite_density(name):
    family, predictor, z = fitted(name)
    far = z.new_tensor([[-1e9, -1, 1e9]])
    assert family.log_density(predictor(z[:, SOME_ROWS]), far).isfinite().all()


def test_ties_at_the_lowest_value_do_not_draw_the_floor_of_a_logarithm_up_to_them():
    days = torch.as_tensor(np.random.default_rng(0).negative_binomial(0.7, 0.1, 400) / 8)
    assert Logarithm.of(days, 0.0).floor == pytest.approx(-0.5 / 8)
