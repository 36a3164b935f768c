"""Devices and random numbers, without touching torch's global state."""

from io import BytesIO

import numpy as np
import torch
from sklearn.utils import check_random_state
from torch import Tensor

Device = str | int | torch.device
Seed = int | np.random.RandomState | None

CPU = torch.device("cpu")
# From so many multiplications, and up to this share of nonzeros, a sparse product is the quicker.
SPARSE_WORK, SPARSE_SHARE = 2**19, 0.2


def resolve_device(device: Device) -> torch.device:
    """Return the device that was asked for, or raise if this machine does not have it."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        resolved = torch.device(device)
        torch.zeros(1, dtype=torch.float64, device=resolved).item()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise ValueError(
            f"device={device!r} is not available here, or cannot compute in float64. Use "
            "device='cpu', or device='auto' to take a CUDA device when there is one."
        ) from error
    return resolved


def moved[T](state: T, source: torch.device, target: torch.device) -> T:
    """Return any object with its tensors on ``target``.

    Fitted state rests on the CPU, so that its pickle loads on any machine.
    """
    if source == target:
        return state
    torch.save(state, stream := BytesIO())
    return torch.load(BytesIO(stream.getvalue()), map_location=target, weights_only=False)


def sparse_for(matrix: Tensor, n_columns: int) -> Tensor:
    """Return a matrix in the layout that is quickest to multiply with so many columns."""
    size = matrix.numel()
    if matrix.is_cpu and size * n_columns > SPARSE_WORK:
        is_sparse = np.count_nonzero(matrix.numpy()) < SPARSE_SHARE * size
        return matrix.to_sparse() if is_sparse else matrix
    return matrix


class Random:
    """A stream of float32 random tensors, drawn on the CPU so that the device changes nothing."""

    def __init__(self, random_state: Seed, device: torch.device) -> None:
        # check_random_state(None) is NumPy's global stream, which a fit must not advance.
        seed = None if random_state is None else check_random_state(random_state).randint(2**31)
        self.numpy = np.random.default_rng(seed)
        self.device = device

    def uniform(self, *shape: int) -> Tensor:
        """Draw from [0, 1)."""
        return torch.from_numpy(self.numpy.random(shape, dtype=np.float32)).to(self.device)

    def normal(self, *shape: int) -> Tensor:
        """Draw from the standard normal distribution."""
        draws = self.numpy.standard_normal(shape, dtype=np.float32)
        return torch.from_numpy(draws).to(self.device)

    def subset(self, n: int, size: int) -> Tensor:
        """Draw up to ``size`` different indices below ``n``."""
        return torch.from_numpy(self.numpy.choice(n, min(n, size), replace=False)).to(self.device)

    def seed(self) -> int:
        """Draw a seed for a part that has its own stream."""
        return int(self.numpy.integers(2**31))
