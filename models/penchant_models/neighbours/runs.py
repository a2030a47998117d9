"""Counts which items lie near each other in users' runs of clicks."""

import numpy as np

from penchant_models.clicks import VISIT_GAP, click_rows
from penchant_models.compiled import kernel
from penchant_models.data import Events, Floats, Keys, in_order
from penchant_models.neighbours.links import Links

_DOUBT = 5  # clicks, added to an item's own when its shares are taken
_MOST_CLICKS = 20_000  # of one item, picked evenly
_TOGETHER_SECONDS, _TOGETHER_REACH, _TOGETHER_LINKS = 2 * VISIT_GAP, 50, 50


def following(events: Events, reach: int, most: int) -> Links:
    """For each click on a, the mean of 1 / steps to b, which counts more the more b was liked."""
    rows = click_rows(events)
    gains = np.log2(1 + events.strength[rows])
    return _links(events, rows, gains, 1 / np.arange(1, reach + 1), most, together=False)


def together(events: Events) -> Links:
    """The users who had both items within an hour, as a cosine, so that bestsellers are not favoured."""
    rows = click_rows(events)
    clicks = np.bincount(events.item[rows]) + _DOUBT
    gains = clicks[events.item[rows]] ** -0.5
    links = _links(events, rows, gains, np.ones(_TOGETHER_REACH), _TOGETHER_LINKS, together=True)
    links.strengths[:] *= np.repeat(np.sqrt(clicks), np.diff(links.starts))
    return links


def _links(events: Events, rows: Keys, gains: Floats, by_step: Floats, most: int, *, together: bool) -> Links:
    user, item = (column[rows].astype(np.int32) for column in (events.user, events.item))
    counts = np.bincount(item)
    room = int(np.minimum(counts * len(by_step) * (1 + together), most).sum())
    lengths, targets, strengths = (
        np.zeros(len(counts), np.int64),
        np.empty(room, np.int32),
        np.empty(room, np.float32),
    )
    places = in_order(item), np.append(0, np.cumsum(counts))
    _count(
        user,
        item,
        events.time[rows],
        gains.astype(np.float32),
        *places,
        by_step,
        together,
        most,
        lengths,
        targets,
        strengths,
    )
    return Links.of_rows(lengths, targets[: lengths.sum()], strengths[: lengths.sum()])


@kernel
def _count(
    user: Keys,
    item: Keys,
    time: Floats,
    gains: Floats,
    places: Keys,
    starts: Keys,
    by_step: Floats,
    together: bool,
    most: int,
    lengths: Keys,
    targets: Keys,
    strengths: Floats,
) -> None:
    """Goes item by item. `together` looks both ways, within the hour, and counts each user once."""
    sums, witness = np.zeros(len(lengths), np.float32), np.full(len(lengths), -1, np.int32)
    touched, filled = np.empty(len(lengths), np.int32), 0
    for source in range(len(lengths)):
        count = seen = 0
        for entry in range(
            starts[source], starts[source + 1], 1 + (starts[source + 1] - starts[source]) // _MOST_CLICKS
        ):
            here, seen = places[entry], seen + 1
            for side in range(1 + together):
                for step in range(len(by_step)):
                    there = here + (1 - 2 * side) * (step + 1)
                    if not 0 <= there < len(user) or user[there] != user[here]:
                        break
                    if together and abs(time[there] - time[here]) > _TOGETHER_SECONDS:
                        break
                    other = item[there]
                    if other == source or (together and witness[other] == user[here]):
                        continue
                    if witness[other] < 0:
                        touched[count] = other
                        count += 1
                    witness[other] = user[here]
                    sums[other] += by_step[step] * gains[there]
        found = touched[:count]
        lengths[source] = min(count, most)
        for other in found[np.argsort(-sums[found])[:most]]:
            targets[filled], strengths[filled] = other, sums[other] / (seen + _DOUBT)
            filled += 1
        for other in found:
            sums[other], witness[other] = 0, -1
