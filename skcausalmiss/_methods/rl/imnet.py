"""ImNet, the network that fills gaps, and its pre-training as GAIN's generator."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from skcausalmiss._methods.rl.layers import Adam, dense
from skcausalmiss._torch import Random

MIN_WIDTH = 32  # a handful of ReLUs can all die


def _network(d: int, random: Random) -> nn.Sequential:
    width = max(d, MIN_WIDTH)
    return dense(random, 2 * d, width, width, d)


class ImNet(nn.Module):
    """Three dense layers from a table, joined with its mask, to a guess for every cell.

    Tables are float32 with NaN for a gap. ``x`` sets the range that is mapped to [0, 1].
    """

    def __init__(self, x: Tensor, random: Random) -> None:
        super().__init__()
        self.layers = _network(x.shape[1], random)
        self.low = x.nan_to_num(torch.inf).amin(dim=0).nan_to_num(posinf=0)  # a column of gaps
        span = x.nan_to_num(-torch.inf).amax(dim=0) - self.low
        self.span = torch.where(span > 0, span, 1.0)

    def to_unit(self, x: Tensor) -> Tensor:
        """Map a table to [0, 1]."""
        return (x - self.low) / self.span

    def guess(self, unit: Tensor) -> Tensor:
        """Guess every cell of a table in [0, 1]."""
        inputs = torch.cat([(unit - 0.5).nan_to_num(), unit.isnan().float()], dim=1)
        return self.layers(inputs).sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        """Fill the gaps. Observed cells pass through."""
        return torch.where(x.isnan(), self.guess(self.to_unit(x)) * self.span + self.low, x)


@torch.enable_grad()
def pretrain(
    imnet: ImNet,
    x: Tensor,
    random: Random,
    steps: Iterable[int],
    *,
    batch_size: int = 128,
    hint_rate: float = 0.9,
    alpha: float = 100.0,
    learning_rate: float = 3e-3,
) -> None:
    """Train ``imnet`` against a discriminator (Yoon et al. 2018)."""
    discriminator = _network(x.shape[1], random)
    for_generator = Adam(imnet.parameters(), learning_rate)
    for_discriminator = Adam(discriminator.parameters(), learning_rate)
    for _ in steps:
        unit = imnet.to_unit(x[random.subset(len(x), batch_size)])
        observed = ~unit.isnan()
        # Hiding a few more cells makes the error reward prediction, and not only copying.
        held_out = random.uniform(*unit.shape) < 0.2
        guess = imnet.guess(unit.masked_fill(held_out, torch.nan))
        hint = torch.where(random.uniform(*unit.shape) < hint_rate, observed.float(), 0.5)
        shown = torch.cat([torch.where(observed, unit, guess), hint], dim=1)

        verdict = discriminator(shown.detach())
        for_discriminator.descend(binary_cross_entropy_with_logits(verdict, observed.float()))

        exposure = nn.functional.softplus(-discriminator(shown)) * ~observed
        error = ((guess - unit.nan_to_num()) * observed).square().sum() / observed.sum().clamp(1)
        for_generator.descend(exposure.mean() + alpha * error)
