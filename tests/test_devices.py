"""Computing on another device: what any machine can check, and what needs CUDA."""

import pickle
from collections import Counter

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from sklearn.base import clone
from torch.overrides import TorchFunctionMode

from skcausalmiss import EncoderRLDiscovery, MLiNGAM, TemporalDiscovery
from skcausalmiss._sem.chain import fit_model
from skcausalmiss._torch import CPU, moved
from skcausalmiss.datasets import ampute, make_linear
from tests.estimators import ESTIMATORS
from tests.mixed_tables import mixed_table
from tests.search.tasks import search_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

COMPLETE = make_linear(1000, 4, edge_probability=0.6, noise="uniform", random_state=3)[0]
TABLES = {
    "measured": ampute(COMPLETE, "MAR", rate=0.2, columns=[0, 2], random_state=0)[0],
    "mixed": mixed_table(1000, 0),
}
FILLERS = [
    *(e for e in ESTIMATORS if hasattr(e, "transform") and "device" in e.get_params()),
    *(
        EncoderRLDiscovery(regression, max_iter=3, pretrain_iter=2, random_state=0)
        for regression in ("quadratic", "gp")
    ),
    TemporalDiscovery(MLiNGAM(random_state=0)),
]


def on(device, estimator):
    names = (name for name in estimator.get_params() if name.endswith("device"))
    return estimator.set_params(**dict.fromkeys(names, device))


def numbers(filled):
    return np.asarray(filled[["dose", "cost"]] if hasattr(filled, "columns") else filled, float)


class HostReads(TorchFunctionMode):
    """Counts the calls that would make the host wait for a device."""

    def __init__(self):
        super().__init__()
        self.calls = Counter()

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name = getattr(func, "__name__", "")
        if name in {"item", "tolist", "cpu", "nonzero", "__bool__", "__int__", "__float__"}:
            self.calls[name] += 1
        return func(*args, **kwargs or {})


@pytest.mark.parametrize("estimator", FILLERS, ids=repr)
def test_no_tensor_is_made_on_the_default_device(estimator):
    X = TABLES["mixed"][:200]
    with torch.device("meta"):  # holds no values, so any use of such a tensor fails
        filled = clone(estimator).fit(X).transform(X)
    assert not filled.isna().to_numpy().any()


def test_a_sweep_reads_no_more_from_the_device_when_the_table_is_wider():
    reads = []
    for d in 4, 16:
        X = make_linear(500, d, edge_probability=2 / d, noise="uniform", random_state=0)[0]
        chain = search_of(ampute(X, random_state=0)[0]).chain
        with HostReads() as mode:
            chain.sampler.sweep(chain.model, chain.z)
        reads.append(mode.calls.total())
    assert reads[0] == reads[1] <= 1


def test_refitting_the_equations_to_new_draws_never_waits_for_the_device():
    chain = (search := search_of(TABLES["measured"])).chain
    with HostReads() as mode:
        fit_model(search.plan, chain.design(), chain.model)
    assert any(group.family.name == "logistic" for group in chain.model.groups)
    assert not mode.calls


def test_any_object_is_moved_with_all_its_tensors():
    state = {"weights": [torch.ones(2)], "names": np.arange(2)}
    assert moved(state, CPU, CPU) is state
    assert moved(state, CPU, torch.device("meta"))["weights"][0].is_meta


@pytest.mark.parametrize("estimator", FILLERS, ids=repr)
def test_the_device_may_change_after_fit(estimator):
    X = TABLES["measured"][:100]
    fitted = on("cuda:99", clone(estimator).fit(X))
    with pytest.raises(ValueError, match="device='cuda:99' is not available"):
        fitted.transform(X)


@pytest.mark.cuda
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("estimator", FILLERS, ids=repr)
def test_cuda_agrees_with_the_cpu_and_leaves_its_state_there(estimator, table):
    X = TABLES[table]
    cpu, cuda = (on(device, clone(estimator)).fit(X) for device in ("cpu", "cuda"))
    assert b"cuda:0" not in pickle.dumps(cuda)
    if hasattr(cpu, "adjacency_matrix_"):
        assert_array_equal(cuda.adjacency_matrix_ != 0, cpu.adjacency_matrix_ != 0)
        assert cuda.score(X) == pytest.approx(cpu.score(X), abs=0.05)
        assert np.isfinite(numbers(cuda.sample_imputations(X, 1)[0])).all()
    back = on("cpu", pickle.loads(pickle.dumps(cuda)))
    assert np.abs(numbers(cuda.transform(X)) - numbers(back.transform(X))).mean() < 0.01
