"""Filters on columns give what reading each item would."""

import json
import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penchant.errors import Invalid
from penchant.records.filters import parse
from penchant.serving.catalogue import Catalogue
from penchant.serving.sieve import Sieve
from penchant.store.items import ItemRow

LONG = "x" * 150
TEXTS = st.sampled_from(["", "a", "b", "1", "2024-01-31", LONG + "a", LONG + "b"])
NUMBERS = st.sampled_from([0, 1, 1.0, 2.5, -3])
SCALARS = TEXTS | NUMBERS | st.booleans() | st.sampled_from([2**53, 2**53 + 1])
ITEMS = st.fixed_dictionaries(
    {
        "attributes": st.dictionaries(
            st.sampled_from(["p", "q", "category"]), SCALARS | st.lists(TEXTS, max_size=2)
        )
    },
    optional={"category": TEXTS, "tags": st.lists(TEXTS, min_size=1, max_size=2)},
)
RANGES = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}
CONDITIONS = (
    SCALARS
    | st.none()
    | st.dictionaries(st.sampled_from(["$eq", "$ne"]), SCALARS | st.none(), min_size=1)
    | st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(SCALARS | st.none(), max_size=3), min_size=1)
    | st.dictionaries(
        st.sampled_from([*RANGES]), NUMBERS | st.sampled_from(["a", "2024"]), min_size=1, max_size=2
    )
    | st.fixed_dictionaries({"$exists": st.booleans()})
)
FILTERS = st.recursive(
    st.dictionaries(
        st.sampled_from(["p", "q", "category", "attributes.category", "tags"]), CONDITIONS, max_size=2
    ),
    lambda inner: (
        st.fixed_dictionaries({"$not": inner})
        | st.dictionaries(
            st.sampled_from(["$and", "$or"]), st.lists(inner, min_size=1, max_size=2), min_size=1
        )
    ),
    max_leaves=4,
)


def row(key, category=None, tags=None, attributes=None, **fields):
    text = {"tags": json.dumps(tags), "attributes": json.dumps(attributes)}
    return ItemRow(key, f"i{key}", 1, key * 10**6, category=category, **text, **fields)


def holds(value, op, operand):
    values = value if isinstance(value, list) else [value]
    if op in ("$ne", "$nin"):
        return not holds(value, {"$ne": "$eq", "$nin": "$in"}[op], operand)
    if op == "$in":
        return any(holds(value, "$eq", option) for option in operand)
    if op == "$exists":
        return (value is not None) == operand
    if op == "$eq":
        return any(v == operand and isinstance(v, bool) == isinstance(operand, bool) for v in values)
    kinds = (str,) if isinstance(operand, str) else (int, float)
    return any(type(v) in kinds and RANGES[op](v, operand) for v in values)


def passes(item, rule):
    def one(name, operand):
        if name in ("$and", "$or"):
            return (all if name == "$and" else any)(passes(item, part) for part in operand)
        if name == "$not":
            return not passes(item, operand)
        value = (
            item.get(name) if name in ("category", "tags") else item["attributes"].get(name.split(".")[-1])
        )
        return all(
            holds(value, *pair)
            for pair in (operand if isinstance(operand, dict) else {"$eq": operand}).items()
        )

    return all(one(*pair) for pair in rule.items())


def kept(catalogue, rule):
    return np.flatnonzero(Sieve(catalogue).passing(parse(rule))).tolist()


@given(
    st.lists(ITEMS, min_size=4, max_size=4),
    st.dictionaries(st.integers(0, 3), ITEMS),
    st.lists(FILTERS, min_size=4),
)
def test_a_filter_keeps_what_reading_each_item_would(items, edits, rules):
    catalogue = Catalogue([row(key, **item) for key, item in enumerate(items)])
    catalogue.put([row(key, **item) for key, item in edits.items()])
    now = dict(enumerate(items)) | edits
    for rule in rules:
        assert kept(catalogue, rule) == [key for key, item in now.items() if passes(item, rule)]


def test_values_that_keep_changing_are_swept_out():
    catalogue = Catalogue([row(0, attributes={"stock": "many"})])
    for turn in range(100):
        catalogue.put([row(key, attributes={"stock": 1_000 * turn + key}) for key in range(1, 101)])
    assert kept(catalogue, {"stock": {"$lt": 99_003}}) == [1, 2]
    assert kept(catalogue, {"stock": {"$in": ["many", 99_050, 50]}}) == [0, 50]
    assert len(catalogue.facets._facets["attributes.stock"]._codes) < 1_500


@pytest.mark.parametrize(
    ("rule", "keys"),
    [
        ({"id": {"$nin": ["i1", 7]}}, [0, 2]),
        ({"title": "Mug"}, [1]),
        ({"hidden": False}, [0, 1]),
        ({"published_at": {"$gte": "1970-01-01T00:00:01Z"}}, [1, 2]),
        ({"published_at": {"$not": {"$gt": 1}}}, [0, 1]),
        ({"expires_at": {"$gt": 5}}, [1]),
        ({"expires_at": None}, [0, 2]),
    ],
)
def test_an_items_own_fields_can_be_filtered(rule, keys):
    assert (
        kept(Catalogue([row(0), row(1, title="Mug", expires_at=9 * 10**6), row(2, hidden=True)]), rule)
        == keys
    )


def test_a_slip_is_named_unless_the_filter_allows_for_absence():
    catalogue = Catalogue([row(0, attributes={"Price": 3, "sale": True})])
    catalogue.put([row(0, attributes={"Price": 3})])
    check = Sieve(catalogue).check
    for rule, said in (
        ({"price": 3}, 'no item has the attribute "price". Did you mean "Price"'),
        ({"$not": {"sale": True}}, 'no item has the attribute "sale". If'),
        ({"Price": {"$lt": "20"}}, "holds numbers, not text"),
    ):
        with pytest.raises(Invalid, match=said):
            check([parse(rule)])
    check([parse({"sale": {"$exists": True, "$eq": True}, "tags": "new", "Price": {"$in": ["3", 3]}})])
