"""What is measured in one run of one method."""

import ctypes
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.methods import BUDGETED, ESTIMATORS, METHODS, Settings, iterative
from benchmarks.problems import Problem
from skcausalmiss.metrics import fdr, shd, tpr

_IMPORTS = """
from time import perf_counter as now
start = now(); import sklearn.base, torch
middle = now(); import skcausalmiss
print(middle - start, now() - middle)
"""


def discovery(method: str, problem: Problem, settings: Settings) -> dict:
    """Measure the accuracy and the cost of finding the graph."""
    X, _, truth = problem.draw(settings.seed)
    np.random.seed(settings.seed)  # noqa: NPY002 (MVPC and lingam draw from the global stream)
    settings = replace(settings, regression=problem.regression)
    estimate, cost = time_and_memory(METHODS[method], X, settings)
    if method == "MVPC":
        estimate = oriented_as(truth, estimate)
    budget = {"steps": settings.steps(len(truth))} if method in BUDGETED else {}
    return accuracy(truth, estimate) | cost | budget


def scaling(method: str, problem: Problem, settings: Settings) -> dict:
    """Measure ``fit``, ``transform`` and ``score``. The imputer's whole work counts as its fit."""
    X, complete, truth = problem.draw(settings.seed)
    if method == "IterativeImputer":
        filled, cost = time_and_memory(iterative, X, settings)
        return cost | {"fill error": fill_error(X, filled, complete)}
    model = ESTIMATORS[method](device=settings.device, random_state=settings.seed)
    _, cost = time_and_memory(model.fit, X)
    filled, transform = time_and_memory(model.transform, X)
    _, score = time_and_memory(model.score, X)
    return {
        **accuracy(truth, model.adjacency_matrix_),
        **cost,
        "transform s": transform["seconds"],
        "score s": score["seconds"],
        "fill error": fill_error(X, filled, complete),
    }


def imports(*_: Any) -> dict:
    """Time the import in a new interpreter, after that of scikit-learn's base and torch."""
    base, ours = map(float, subprocess.check_output([sys.executable, "-c", _IMPORTS]).split())
    return {"sklearn.base and torch s": base, "seconds": ours}


def accuracy(truth: np.ndarray, estimate: np.ndarray) -> dict:
    """Score a graph against the true one."""
    scores = {metric.__name__.upper(): metric(truth, estimate) for metric in (shd, fdr, tpr)}
    return {"edges": int((truth != 0).sum()), **scores}


def oriented_as(truth: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Give each undirected edge the true direction, or any one if the edge is false."""
    real = truth != 0
    right_way = np.where(real | real.T, real, np.tri(len(real), dtype=bool))
    return edges & (right_way | ~edges.T)


def fill_error(X: Any, filled: Any, complete: np.ndarray) -> float:
    """Return the root mean square error on the hidden cells, in standard deviations."""
    errors = (np.asarray(filled) - complete) / complete.std(axis=0)
    return float(np.sqrt(np.mean(errors[np.isnan(np.asarray(X))] ** 2)))


def time_and_memory(function: Callable, *args: Any) -> tuple[Any, dict]:
    """Return the call's result, its wall time and, on Linux, the most memory that it added."""
    has_peak = platform.libc_ver()[0] == "glibc"
    if has_peak:
        ctypes.CDLL(None).malloc_trim(0)  # or what earlier calls freed would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = _peak_megabytes()
    start = time.perf_counter()
    result = function(*args)
    cost = {"seconds": time.perf_counter() - start}
    return result, cost | ({"MB": _peak_megabytes() - before} if has_peak else {})


def _peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
