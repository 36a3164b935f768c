"""Imputation under a multivariate Gaussian, corrected for why the cells are missing."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from skcausalmiss._data import Data
from skcausalmiss._graph.knowledge import Knowledge
from skcausalmiss._indices import marked
from skcausalmiss._methods.augmentation import gaussian_draws
from skcausalmiss._search.task import Task
from skcausalmiss._sem.model import Model
from skcausalmiss._sem.posterior import best_guesses, draw_completions
from skcausalmiss._sem.relaxed import Relaxation
from skcausalmiss._sklearn import fit_context
from skcausalmiss._torch import CPU, Device, Random, Seed, moved, resolve_device
from skcausalmiss.impute._base import BaseImputer, columns_from

PARAMETER_DRAWS = 20
DONOR_ROWS = 2000  # of the training table, whose cells are lent to the gaps of later ones


class GaussianImputer(BaseImputer):
    """Fill gaps under a multivariate Gaussian, with means or with posterior draws.

    The Gaussian is fitted to every row by stochastic EM, together with a logistic model of why
    each column has gaps. That corrects the fit where the gaps of one column depend on the hidden
    values of another (MNAR). Units and column order do not matter, and no column is dropped: one
    that is constant or empty at `fit` is filled with its mean, or with 0.

    A nominal column enters as contrasts between its labels. A draw for a binary column, a rating,
    a count or a column with a pile is the value of a training row with a like mean (predictive
    mean matching).

    Parameters
    ----------
    sample_posterior : bool, default=False
        Draw the gaps instead of taking their means. Each call of `transform` then gives a new
        imputation, under the next of 20 posterior draws of the parameters, so that analyses of
        several can be pooled by Rubin's rules.
    knowledge : Knowledge, default=None
        What is known about the causes of the gaps. Its other entries have no effect here.
    missing_values : scalar, list or dict, default=np.nan
        Codes for a gap, for all columns or by column. NaN is always a gap.
    column_kinds : dict, default=None
        The kind of some columns, by name or position, as in `~skcausalmiss.MLiNGAM`.
    bounds : dict, default=None
        ``(low, high)`` for the fills of some columns, with None for an open side. By default
        nothing is filled below zero in a column that has no negative value.
    mask_outliers : bool, default=True
        Whether `fit` treats gross errors in continuous columns as unknown values.
    device : str, int or torch.device, default="cpu"
        Where to compute. ``"auto"`` takes a CUDA device if there is one.
    random_state : int, RandomState or None, default=None
        The seed of the fit and of the draws.

    Attributes
    ----------
    column_kinds_ : ndarray of shape (n_features,)
        The kind that each column was read as.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` is a frame with text names.

    See Also
    --------
    skcausalmiss.ImputeThenDiscover : Pools the graphs of several such draws.

    Examples
    --------
    >>> import numpy as np
    >>> from skcausalmiss.impute import GaussianImputer
    >>> dose, noise = np.random.default_rng(0).normal(size=(2, 1000))
    >>> X = np.column_stack([dose, 2 * dose + noise])
    >>> GaussianImputer(random_state=0).fit(X).transform([[1.0, np.nan]]).round(0)
    array([[1., 2.]])
    """

    _parameter_constraints: ClassVar[dict] = {
        **BaseImputer._parameter_constraints,
        "sample_posterior": ["boolean"],
        "knowledge": [Knowledge, None],
    }

    def __init__(
        self,
        *,
        sample_posterior: bool = False,
        knowledge: Knowledge | None = None,
        missing_values: Any = np.nan,
        column_kinds: Mapping | None = None,
        bounds: Mapping | None = None,
        mask_outliers: bool = True,
        device: Device = "cpu",
        random_state: Seed = None,
    ) -> None:
        self.sample_posterior = sample_posterior
        self.knowledge = knowledge
        self.missing_values = missing_values
        self.column_kinds = column_kinds
        self.bounds = bounds
        self.mask_outliers = mask_outliers
        self.device = device
        self.random_state = random_state

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the Gaussian and the missingness mechanisms.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The table, with NaN for a gap. It is not changed.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted imputer.
        """
        random = Random(self.random_state, resolve_device(self.device))
        values = self._read(X, random)
        constraints = (self.knowledge or Knowledge()).resolve(self._schema.names)
        data = self._encode(values, marked(constraints.indicator_required.any(axis=0)).tolist())
        self._models: deque[Model] = deque()
        if data.variables:
            among = self._encoding.constraints(constraints)
            self._fit_models(Task(data.to(random.device), among, 1.0, random))
        self._stream = random.numpy
        return self

    def transform(self, X: Any) -> Any:
        """Fill each gap given the row's observed cells and which cells are missing.

        A column of labels gets a label. Observed cells are left as they are.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The table, with NaN for a gap.

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_features)
            A filled copy. It is a frame if ``X`` is one that has labels, or after `set_output`.
        """
        check_is_fitted(self)
        values = self._schema.read(self, X)
        if not self._models:
            return self._restore(X, values, None)
        random = Random(None, resolve_device(self.device))
        random.numpy, data = self._stream, self._encoding.data(values).to(random.device)
        self._models.rotate()
        state = self._models[0], self._relaxation, self._donors
        model, relaxation, donors = moved(state, CPU, random.device)
        if donors is None:
            means = best_guesses(model, relaxation.relax(data))
            return self._restore(X, values, columns_from(means, relaxation))
        drawn = _draw(model, relaxation, data, *donors, random)
        return self._restore(X, values, drawn, random.numpy)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = bool(self.sample_posterior)
        return tags

    @torch.inference_mode()
    def _fit_models(self, task: Task) -> None:
        warm_up, device, donors = task.warm_up(), task.random.device, None
        if self.sample_posterior:
            models = deque(model for model, _ in islice(gaussian_draws(warm_up), PARAMETER_DRAWS))
            # Indexing by a tensor copies, so the rest of the table is not kept alive.
            rows = torch.arange(min(len(task.data), DONOR_ROWS), device=device)
            donors = warm_up.copies.data[rows], warm_up.chain.z[:, rows]
        else:
            models = deque([warm_up.estimate()])
        state = models, warm_up.relaxation, donors
        self._models, self._relaxation, self._donors = moved(state, device, CPU)


def _draw(
    model: Model,
    relaxation: Relaxation,
    data: Data,
    donors: Data,
    donors_terms: Tensor,
    random: Random,
) -> Tensor:
    """Draw the terms, and turn them into values that the columns can hold."""
    relaxed = relaxation.relax(data)
    (terms,) = draw_completions(model, relaxed, 1, random)
    z = torch.cat([model.layout.expand(replace(relaxed, values=terms)), donors_terms], dim=1)
    values = torch.cat([data.values, donors.values])
    unknown = torch.cat([data.unknown, donors.unknown])
    both = Data(values, unknown, unknown, data.variables)
    measured = relaxation.layout.where("has_density")
    return relaxation.restrict(both, model.groups[0], z, measured, random)[: len(data)]
