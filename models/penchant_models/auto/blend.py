"""The formula that turns the members' features into a score."""

from typing import Any, NamedTuple

import numpy as np


class Blend(NamedTuple):
    """A weighed sum, plus a small network. Its fields are arrays when serving and tensors in training.

    What was learned applies only within the range that the replay showed. Beyond it, `fixed` goes on alone.
    """

    fixed: Any
    low: Any
    high: Any
    learned: Any
    first: Any
    first_bias: Any
    second: Any
    second_bias: Any
    last: Any

    def __call__(self, features: Any) -> Any:
        held = np.maximum(features, self.low)
        return features @ self.fixed + self.within(np.minimum(held, self.high, out=held))

    def within(self, features: Any) -> Any:
        hidden = (features @ self.first + self.first_bias).clip(min=0)
        return features @ self.learned + (hidden @ self.second + self.second_bias).clip(min=0) @ self.last
