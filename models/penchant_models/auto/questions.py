"""Picks the moments of a log at which lists are asked for, and what each should have held."""

from typing import NamedTuple

import numpy as np

from penchant_models.clicks import VISIT_GAP, click_rows
from penchant_models.data import NO_KEYS, Floats, Keys, Kind
from penchant_models.evaluation.past import Past

MOST_ANSWERS = 12
_AWAY_SHARE, _STRANGER_SHARE = 0.12, 0.02  # of the questions
# A click from a shown list says much about that list, but against the catalogue mostly what was shown.
_LISTED_IN_THE_OPEN = 0.03


class Question(NamedTuple):
    row: int  # only earlier events are known
    user: int
    answers: Keys
    weights: Floats
    shown: Keys = NO_KEYS  # the only rivals, if the answer was picked from a list
    is_next: bool = False  # whether the first answer is the user's very next click
    as_stranger: bool = False


def questions(past: Past, cut: int, most: int, dice: np.random.Generator) -> list[Question]:
    """In order of their rows, all from `cut` on.

    Most want the next click. One that opens a visit wants the rest of the visit too, and one that is
    asked while the user is away wants whatever they choose later.
    """
    events, openings = past.events, past.openings(cut)
    clicks = cut + click_rows(events[cut:])
    users, gains = events.user[clicks], np.log2(1 + events.strength[clicks])
    in_the_open = gains * np.where(openings[clicks - cut] < clicks, _LISTED_IN_THE_OPEN, 1)
    ends, found = np.searchsorted(users, users, "right"), list[Question]()

    def later(first: int, last: int, total: float) -> tuple[Keys, Floats]:
        chosen = first + dice.permutation(last - first)[: MOST_ANSWERS - 1]
        return events.item[clicks[chosen]], total * in_the_open[chosen] / max(1, len(chosen))

    for n in dice.permutation(len(clicks)).tolist():
        if len(found) >= most:
            break
        row, user = int(openings[clicks[n] - cut]), int(users[n])
        own, answer = past.rows_of(user), (events.item[clicks[n : n + 1]], in_the_open[n : n + 1])
        before = own[: np.searchsorted(own, row)]
        if row < clicks[n]:
            listed = own[len(before) :][openings[own[len(before) :] - cut] == row]
            shown = events.kind[listed] == Kind.IMPRESSION
            if len(passed := np.setdiff1d(events.item[listed[shown]], events.item[listed[~shown]])):
                found.append(Question(row, user, answer[0], gains[n : n + 1], passed))
        elif len(before) and events.time[row] - events.time[before[-1]] > VISIT_GAP:
            pauses = np.append(np.diff(events.time[clicks[n : ends[n]]]) > VISIT_GAP, True)
            rest = later(n + 1, n + 1 + int(pauses.argmax()), 0.5)
            answer = np.append(answer[0], rest[0]), np.append(answer[1], rest[1])
        stranger = dice.random() < _STRANGER_SHARE
        found.append(Question(row, user, *answer, is_next=not stranger, as_stranger=stranger))
    distinct = np.unique(users, return_index=True)[1]
    for first in dice.choice(distinct, min(int(_AWAY_SHARE * len(found)), 3 * len(distinct))).tolist():
        row, own = int(dice.integers(cut, clicks[ends[first] - 1] + 1)), past.rows_of(int(users[first]))
        if len(before := own[own < row]) and events.time[row] - events.time[before[-1]] > VISIT_GAP:
            start = first + int(np.searchsorted(clicks[first : ends[first]], row))
            found.append(Question(row, int(users[first]), *later(start, ends[first], 1)))
    return sorted(found, key=lambda question: question.row)
