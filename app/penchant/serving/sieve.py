"""Runs filters on the catalogue."""

from collections.abc import Iterable
from difflib import get_close_matches

import numpy as np
from cachetools import LRUCache

from penchant.errors import Invalid, shown
from penchant.records.filters import ATTRIBUTE, FIELDS, TIMES, Group, Rule, Test, comparable, tests
from penchant.serving.catalogue import Catalogue
from penchant.serving.facets import COMPARISONS, KINDS
from penchant_models.data import Flags

_MOST_KEPT = 32  # filters' results
_MOST_KEPT_VALUES = 100
_MOST_NAMES_COMPARED = 1_000


class Sieve:
    """It keeps its results, so make a new one whenever the catalogue has changed."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._kept = LRUCache[Rule, Flags](_MOST_KEPT)
        self._kinds: dict[str, set[str]] = {}

    def passing(self, rule: Rule) -> Flags:
        """Not to be written to."""
        if (flags := self._kept.get(rule)) is None:
            flags = self._run(rule)
            if sum(len(test.values) for test in tests(rule)) <= _MOST_KEPT_VALUES:
                self._kept[rule] = flags
        return flags

    def check(self, rules: Iterable[Rule], *, suggest: bool = True) -> None:
        """Refuses what can only be a slip: an attribute that no item has, or a value of another kind."""
        every = [test for rule in rules for test in tests(rule)]
        may_be_absent = {*FIELDS, *(test.name for test in every if test.operator == "$exists")}
        for test in every:
            held, name = self._held(test.name), shown(test.name.removeprefix(ATTRIBUTE))
            if held is None and test.name not in may_be_absent:
                raise Invalid(
                    f'filter: no item has the attribute "{name}".{self._hint(test.name) if suggest else ""} '
                    'If that may be so, add "$exists" to its conditions.'
                )
            if held and test.values and not held & (asked := {KINDS[type(value)] for value in test.values}):
                raise Invalid(f'filter: "{name}" holds {" and ".join(sorted(held))}, not {min(asked)}.')

    def _held(self, name: str) -> set[str] | None:
        if name not in self._kinds and (kinds := self._catalogue.facets.kinds(name)) is not None:
            self._kinds[name] = kinds
        return self._kinds.get(name)

    def _hint(self, name: str) -> str:
        names = {
            n.removeprefix(ATTRIBUTE).lower(): n for n in self._catalogue.facets.names[:_MOST_NAMES_COMPARED]
        }
        near = map(names.__getitem__, get_close_matches(name.removeprefix(ATTRIBUTE).lower(), names))
        return next(
            (f' Did you mean "{shown(n.removeprefix(ATTRIBUTE))}"?' for n in near if self._held(n)), ""
        )

    def _run(self, rule: Rule) -> Flags:
        if not isinstance(rule, Group):
            return self._test(rule)
        flags = np.full(len(self._catalogue.ids), rule.passes == "all")
        for part in rule.rules:
            (np.logical_and if rule.passes == "all" else np.logical_or)(flags, self._run(part), out=flags)
        return ~flags if rule.passes == "none" else flags

    def _test(self, test: Test) -> Flags:
        catalogue, (name, operator, values) = self._catalogue, test
        flags = np.zeros(len(catalogue.ids), bool)
        if name in TIMES:
            times = catalogue.shelf.published if name == "published_at" else catalogue.shelf.expires
            flags = np.isfinite(times)
            if operator != "$exists":
                flags &= (
                    np.isin(times, values) if operator == "$in" else COMPARISONS[operator](times, values[0])
                )
        elif name in ("id", "hidden") and operator == "$exists":
            flags[:] = True
        elif name == "id":
            flags[catalogue.known_keys(map(str, values))] = True
        elif name == "hidden":
            flags = np.where(catalogue.shelf.listed, comparable(False) in values, comparable(True) in values)
        else:
            flags[catalogue.facets.passing(test)] = True
        return flags
