"""The pieces of torch that both networks are built from."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from penchant_models.data import Array, Arrays, Floats, Keys
from penchant_models.features import Sparse

_HALF_MASKED = 5  # events


def tensor(array: Array, device: str = "cpu") -> Tensor:
    """A copy. Whole numbers become the kind that can index."""
    return torch.tensor(array.astype(np.int64) if array.dtype.kind in "iu" else array, device=device)


def take(rows: Tensor, places: Tensor) -> Tensor:
    """`rows[places]`, whose own gradient is summed in an order that varies from run to run."""
    return rows.index_select(0, places.flatten()).view(*places.shape, *rows.shape[1:])


def spans(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Every place in these stretches, and the stretch that it belongs to."""
    owners = torch.repeat_interleave(lengths)
    shifts = starts - lengths.cumsum(0) + lengths
    return torch.arange(len(owners), device=starts.device) + shifts[owners], owners


def table(rows: int, width: int, spread: float) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, width) * spread)


def thinned(vectors: Tensor, chance: float, shape: Sequence[int]) -> Tensor:
    """Dropout whose mask has this shape, and is repeated along the rest. Drawing is slow on a CPU."""
    if not chance:
        return vectors
    return vectors * ((torch.rand(shape, device=vectors.device) >= chance) / (1 - chance))


def masked(vectors: Tensor, chance: float | Tensor) -> Tensor:
    """Zeroes each vector whole with this chance. The others keep their length, as when serving."""
    return vectors * (torch.rand(len(vectors), device=vectors.device) >= chance)[:, None]


def id_masking(counts: Keys, *, described: bool) -> Floats:
    """How often each id is masked. Rare users and items stand in for the new ones, which have no id.

    With nothing else to go on, masking would only be noise.
    """
    chances: Floats = _HALF_MASKED / (_HALF_MASKED + counts) * described
    return chances


class Bags(NamedTuple):
    """The rows that `Slots` gives."""

    features: Tensor
    weights: Tensor
    starts: Tensor
    slots: int

    @classmethod
    def of(cls, rows: Sparse, slots: int, device: str = "cpu") -> Self:
        return cls(
            tensor(rows.indices, device), tensor(rows.data, device), tensor(rows.indptr, device), slots
        )

    def embed(self, vectors: Tensor, chosen: Tensor, masking: float) -> Tensor:
        """For each chosen user or item, the sum of its features' vectors in every slot, joined.

        Slots are masked in training so that each learns to do without the others.
        """
        bags = (chosen[:, None] * self.slots + torch.arange(self.slots, device=chosen.device)).flatten()
        places, owners = spans(self.starts[bags], self.starts[bags + 1] - self.starts[bags])
        weighed = take(vectors, self.features[places]) * self.weights[places, None]
        sums = weighed.new_zeros(len(bags), vectors.shape[1]).index_add(0, owners, weighed)
        return (masked(sums, masking) if masking else sums).view(len(chosen), self.slots * vectors.shape[1])


def widened(vectors: Tensor, width: int) -> Tensor:
    return functional.pad(vectors, (0, width - vectors.shape[-1]))


def weights_of(module: nn.Module) -> dict[str, Array]:
    return {name: weights.cpu().numpy() for name, weights in module.state_dict().items()}


def for_serving[M: nn.Module](make: Callable[[], M], weights: Arrays) -> M:
    """A trained module, on one thread: its work is too small to share, and a server has other work."""
    torch.set_num_threads(1)
    module = make()
    module.load_state_dict({name: tensor(array) for name, array in weights.items()})
    return module.eval().requires_grad_(False)
