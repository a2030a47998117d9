"""Compares a scenario's variants, with the user as the unit, since users and not events were drawn."""

import math
import warnings

import numpy as np

from penchant.records.scenarios import Interval, Lift, Results, VariantResults
from penchant.store import scenarios, seats
from penchant.store.database import Database
from penchant.store.seats import MEASURES
from penchant_models.data import Floats

_ERROR_RATE = 0.05  # for each measure, shared among the variants (Bonferroni)
_LEAST_USERS = 10
_COMPARED = ("clicks", "purchases", "revenue")


def results(db: Database, name: str) -> Results:
    with db.snapshot() as connection:
        scenario = scenarios.get(connection, name)
        found = {variant: seats.outcomes(connection, scenario, variant) for variant in scenario.variants}
    confidence = 1 - _ERROR_RATE / max(1, len(found) - 1)
    control = dict(zip(MEASURES, found[scenario.control].by_user, strict=True))
    variants = {}
    for variant, (lists, by_user, attributed) in found.items():
        own = dict(zip(MEASURES, by_user, strict=True))
        lifts = None
        if variant != scenario.control:
            lifts = {measure: lift(own[measure], control[measure], confidence) for measure in _COMPARED}
        variants[variant] = VariantResults.model_validate(
            {measure: row.sum() for measure, row in own.items()}
            | {"attributed": dict(zip(MEASURES, attributed, strict=True))}
            | {"users": by_user.shape[1], "lists": lists, "lift": lifts}
        )
    return Results(
        scenario=name,
        started_at=scenario.started_at,
        control=scenario.control,
        confidence=confidence,
        variants=variants,
    )


def lift(own: Floats, control: Floats, confidence: float) -> Lift:
    """By Welch's or Student's t-test, whichever is less sure, and Fieller's interval for the ratio.

    Welch's alone finds false lifts against a small holdout in which nobody happened to buy.
    """
    from scipy.stats import ttest_ind

    mean, base = (float(values.mean()) if len(values) else 0.0 for values in (own, control))
    sizes = np.array([len(own), len(control)])
    gap, ratio = mean - base if sizes.all() else 0.0, mean / base - 1 if base > 0 and sizes.all() else None
    if sizes.min() < _LEAST_USERS or (not gap and not own.var() and not control.var()):
        difference = Interval(estimate=gap, low=None, high=None)
        return Lift(
            estimate=ratio, low=None, high=None, difference=difference, p_value=None, significant=False
        )
    variances = np.array([own.var(ddof=1), control.var(ddof=1)])
    pooled = np.full(2, np.average(variances, weights=sizes - 1))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about a variant without spread
        tests = [
            (ttest_ind(own, control, equal_var=same), spread)
            for same, spread in ((False, variances), (True, pooled))
        ]
        test, spread = max(tests, key=lambda tried: float(tried[0].confidence_interval(confidence).high))
        low, high = map(float, test.confidence_interval(confidence))
    errors = spread / sizes
    margins = ((high - low) / 2) ** 2 * errors / (errors.sum() or 1)
    least, most = _ratio_bounds(mean, base, *margins.tolist())
    return Lift(
        estimate=ratio,
        low=least,
        high=most,
        difference=Interval(estimate=gap, low=low, high=high),
        p_value=float(test.pvalue),
        significant=low > 0 or high < 0,
    )


def _ratio_bounds(
    mean: float, base: float, margin: float, base_margin: float
) -> tuple[float | None, float | None]:
    """Of mean / base − 1, given each one's squared margin. There are none if `base` may be 0."""
    if base <= 0 or (sure := base**2 - base_margin) <= 0:
        return None, None
    reach = math.sqrt(margin * sure + base_margin * mean**2)
    return (mean * base - reach) / sure - 1, (mean * base + reach) / sure - 1
