"""Linear non-Gaussian causal discovery from a table with gaps."""

from __future__ import annotations

from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import torch
from tqdm.auto import tqdm

from skcausalmiss._base import BaseDiscovery, Discovery, Task
from skcausalmiss._knowledge import Knowledge
from skcausalmiss._search.ipw import fit_by_weighting
from skcausalmiss._search.likelihood import oriented, search
from skcausalmiss._sklearn import Interval, StrOptions
from skcausalmiss._torch import Device, Seed


class MLiNGAM(BaseDiscovery):
    """Learn a linear causal graph, and why values are missing, under MCAR, MAR and MNAR."""

    _parameter_constraints: ClassVar[dict] = {
        **BaseDiscovery._parameter_constraints,
        "method": [StrOptions({"likelihood", "ipw"})],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
    }

    def __init__(
        self,
        method: str = "likelihood",
        *,
        knowledge: Knowledge | None = None,
        sparsity: float = 1.0,
        max_iter: int = 30,
        missing_values: Any = np.nan,
        device: Device = "cpu",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.knowledge = knowledge
        self.sparsity = sparsity
        self.max_iter = max_iter
        self.missing_values = missing_values
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @torch.inference_mode()
    def _discover(self, task: Task) -> Discovery:
        em = task.start_em()
        if self.method == "ipw":
            missingness = em.mechanism_fitter.on_columns(fit_by_weighting(em), em.draws)
            return Discovery(em.model, missingness, oriented(em), 1, True)
        with tqdm(range(self.max_iter), desc="MLiNGAM", disable=not self.verbose) as rounds:
            n_iter, stable = search(em, iter(rounds))
        missingness = em.mechanism_fitter.on_columns(em.model.mechanisms, em.draws)
        return Discovery(em.model, missingness, oriented(em), n_iter, stable)
