"""The gradient noise scale of McCandlish et al. (2018): the batch size at which a gradient is half noise.

It is tr(S) / |G|², with G the true gradient and S the covariance of one example's. A batch of b examples has an
expected squared norm of |G|² + tr(S) / b, so the micro-batches and their mean give both terms with no extra pass.
This module needs only torch.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor


class NoiseScale:
    """Call `step()` after each optimizer step's last `backward()`, before clipping.

    `batch_size` is that of the whole step, in the unit wanted (tokens or examples). The loss of each of a step's k
    equal micro-batches must be its mean over k. Under DistributedDataParallel, give the number of `ranks`. `memory` is
    the weight that the running means keep at each step; 1 averages over all steps.
    """

    def __init__(self, parameters: Iterable[Tensor], batch_size: int, *, ranks: int = 1, memory: float = 0.99) -> None:
        self.batch_size, self.ranks, self.memory = batch_size, ranks, memory
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self._norms: list[list[Tensor]] = [[] for _ in self.parameters]
        self._hooks = [
            parameter.register_hook(lambda gradient, norms=norms: norms.append(_norm(gradient)))
            for parameter, norms in zip(self.parameters, self._norms, strict=True)
        ]
        self._sums = torch.zeros(2)  # Of the estimates of tr(S) and of |G|². Their ratio is biased if taken first.

    def step(self) -> None:
        passes = max(map(len, self._norms), default=0)
        pieces = passes * self.ranks
        if pieces < 2:
            raise ValueError("The noise scale needs two or more micro-batches or ranks in a step.")
        small = passes * torch.stack([norm for norms in self._norms for norm in norms]).square().sum()
        big = torch.stack([_norm(p.grad) for p in self.parameters if p.grad is not None]).square().sum()
        for norms in self._norms:
            norms.clear()
        estimates = torch.stack([self.batch_size * (small - big), pieces * big - small]) / (pieces - 1)
        sums = self._sums.to(estimates.device)
        # Without a branch, so that a GPU is not waited for. A step that overflowed is left out.
        self._sums = torch.where(estimates.isfinite().all(), self.memory * sums + estimates, sums)

    @property
    def value(self) -> float:
        """NaN until the true gradient can be told from noise."""
        noise, signal = self._sums.tolist()
        return max(noise, 0) / signal if signal > 0 else math.nan

    def state_dict(self) -> dict[str, Tensor]:
        return {"sums": self._sums}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._sums = state["sums"]

    def close(self) -> None:
        for hook in self._hooks:
            hook.remove()


def _norm(gradient: Tensor) -> Tensor:
    return torch.linalg.vector_norm(gradient.detach().float())
