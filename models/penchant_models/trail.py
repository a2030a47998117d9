"""The newest clicks of all users, which show what follows what before any training has seen it."""

from typing import TYPE_CHECKING

import numpy as np

from penchant_models.data import UNKNOWN, Column, Events, Floats, Keys

if TYPE_CHECKING:
    from penchant_models.tallies import Tally

LENGTH = 100_000  # clicks
SPANS = np.array([20, 200, 1_500, 8_000], np.float32)  # half-lives, counted in clicks


class Trail:
    """The newest clicks by time and then by arrival, so how they were batched makes no difference.

    They are chained by item and by user when first read. That takes at most 11 MB, and 4 bytes for each
    user and item.
    """

    def __init__(self) -> None:
        self._pairs, self._times = Column(np.zeros((0, 2), np.int32)), Column(np.zeros(0))
        self._chains = Column(np.zeros((0, 3), np.int32))
        self._heat = Column(np.zeros((0, len(SPANS)), np.float32))
        self._of_user, self._of_item = (Column(np.zeros(0, np.int32), UNKNOWN) for _ in range(2))
        self._chained = 0

    def add(self, clicks: Events) -> None:
        order = np.argsort(clicks.time, kind="stable")[-LENGTH:]
        if not len(order):
            return
        pairs, times = np.column_stack([clicks.user[order], clicks.item[order]]), clicks.time[order]
        kept = int(np.searchsorted(self._times.rows, times[0], "right"))
        if len(self._times.rows) + len(times) > 2 * LENGTH:
            kept = 0
        if kept < len(self._times.rows):
            self._unchain(kept)
            pairs, times = (
                np.vstack([self._pairs.rows[kept:], pairs]),
                np.append(self._times.rows[kept:], times),
            )
            order = np.argsort(times, kind="stable")[0 if kept else -LENGTH :]
            pairs, times = pairs[order], times[order]
        for column, rows in ((self._pairs, pairs), (self._times, times)):
            column.resize(kept + len(times))
            column.rows[kept:] = rows

    def around(self, items: Keys, weights: Floats, most: Keys) -> "Tally":
        """A tally of what users chose soon after these items and, in further columns, soon before.

        Of each item the newest `most` clicks count, as shares of their number.
        """
        from penchant_models import chains, tallies

        first = self._chain()
        rows = self._pairs.rows, self._chains.rows, self._of_item.rows
        return tallies.Tally(*chains.around(*rows, first, items, weights, most))

    def heat(self, items: Keys) -> tuple[Floats, Keys]:
        """Each item's clicks, decayed over each of the `SPANS`, and how many clicks ago its last one was."""
        from penchant_models import chains

        first = self._chain()
        return chains.heat_of(self._heat.rows, self._of_item.rows, first, SPANS, items.astype(np.int32))

    def _chain(self) -> int:
        """Gives the row of the oldest click that counts."""
        from penchant_models import chains

        pairs = self._pairs.rows
        if self._chained < len(pairs):
            for column, highest in zip(
                (self._of_user, self._of_item), pairs[self._chained :].max(0), strict=True
            ):
                column.grow(highest + 1)
            self._chains.resize(len(pairs))
            self._heat.resize(len(pairs))
            ends = self._of_user.rows, self._of_item.rows
            chains.chain(pairs, self._chains.rows, *ends, self._heat.rows, SPANS, self._chained)
            self._chained = len(pairs)
        return max(0, len(pairs) - LENGTH)

    def _unchain(self, kept: int) -> None:
        if kept < self._chained:
            from penchant_models import chains

            ends = self._of_user.rows, self._of_item.rows
            chains.unchain(self._pairs.rows, self._chains.rows, *ends, kept, self._chained)
            self._chained = kept
