"""Imputation by a generative adversarial network."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from tqdm.auto import tqdm

from skcausalmiss._methods.rl.imnet import ImNet, pretrain
from skcausalmiss._sem.layout import Layout
from skcausalmiss._sem.relaxed import Relaxation
from skcausalmiss._sklearn import Interval, fit_context
from skcausalmiss._torch import CPU, Device, Random, Seed, moved, resolve_device
from skcausalmiss.impute._base import BaseImputer, columns_from

BLOCK_ROWS = 2**14


class GAINImputer(BaseImputer):
    """Fill gaps with the generator of GAIN (Yoon, Jordon and van der Schaar 2018).

    The generator guesses every cell of a row, and a discriminator, with hints, tries to tell the
    guesses from the observed cells. This is the network and the training that
    `EncoderRLDiscovery` starts from. It gives one value for each gap, within the column's
    observed range, and takes no account of why the cell is missing. No column is dropped: one that
    is constant or empty at `fit` is filled with its mean, or with 0. The networks see a
    nominal column as contrasts between its labels.

    Parameters
    ----------
    max_iter : int, default=2000
        The number of training steps.
    batch_size : int, default=128
        The rows in a step.
    hint_rate : float, default=0.9
        The share of cells of which the discriminator is told whether they were observed.
    alpha : float, default=100.0
        The weight of the error on observed cells, against the discriminator's verdict.
    learning_rate : float, default=0.003
        Adam's step size, for both networks.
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
        The seed of the first weights and of the batches.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    n_iter_ : int
        The number of steps taken.
    column_kinds_ : ndarray of shape (n_features,)
        The kind that each column was read as.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` is a frame with text names.

    See Also
    --------
    GaussianImputer : Draws the gaps, and corrects for why they are there.

    Examples
    --------
    >>> import numpy as np
    >>> from skcausalmiss.impute import GAINImputer
    >>> dose, noise = np.random.default_rng(0).uniform(-2, 2, size=(2, 1000))
    >>> X = np.column_stack([dose, dose**2 + noise / 10])
    >>> imputer = GAINImputer(max_iter=300, random_state=0).fit(X)
    >>> imputer.transform([[-1.5, np.nan], [1.5, np.nan]]).round(0)[:, 1]
    array([2., 2.])
    """

    _parameter_constraints: ClassVar[dict] = {
        **BaseImputer._parameter_constraints,
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "batch_size": [Interval(Integral, 1, None, closed="left")],
        "hint_rate": [Interval(Real, 0, 1, closed="both")],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        *,
        max_iter: int = 2000,
        batch_size: int = 128,
        hint_rate: float = 0.9,
        alpha: float = 100.0,
        learning_rate: float = 3e-3,
        missing_values: Any = np.nan,
        column_kinds: Mapping | None = None,
        bounds: Mapping | None = None,
        mask_outliers: bool = True,
        device: Device = "cpu",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.hint_rate = hint_rate
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.missing_values = missing_values
        self.column_kinds = column_kinds
        self.bounds = bounds
        self.mask_outliers = mask_outliers
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the generator against the discriminator.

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
        data = self._encode(self._read(X, random)).to(random.device)
        self._imnet: ImNet | None = None
        if data.variables:
            self._relaxation = Relaxation.of(Layout.of(data))
            x = self._relaxation.relax(data).with_nan().float()
            self._imnet = ImNet(x, random)
            pretrain(
                self._imnet,
                x,
                random,
                tqdm(range(self.max_iter), desc=type(self).__name__, disable=not self.verbose),
                batch_size=self.batch_size,
                hint_rate=self.hint_rate,
                alpha=self.alpha,
                learning_rate=self.learning_rate,
            )
            state = self._imnet, self._relaxation
            self._imnet, self._relaxation = moved(state, random.device, CPU)
        self.n_iter_ = self.max_iter
        return self

    @torch.no_grad()
    def transform(self, X: Any) -> Any:
        """Fill each gap with the generator's guess.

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
        if self._imnet is None:
            return self._restore(X, values, None)
        device = resolve_device(self.device)
        imnet, relaxation = moved((self._imnet, self._relaxation), CPU, device)
        x = relaxation.relax(self._encoding.data(values).to(device)).with_nan().float()
        guesses = torch.cat([*map(imnet, x.split(BLOCK_ROWS))])
        return self._restore(X, values, columns_from(guesses, relaxation))
