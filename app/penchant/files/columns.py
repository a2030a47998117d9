"""Which column of a file holds which field."""

import re
from collections.abc import Sequence

from penchant.errors import Invalid, shown
from penchant.files.options import Kind, Options


def _ids(*nouns: str) -> list[str]:
    return [noun + ending for ending in ("id", "", "code", "key", "no", "number") for noun in nouns]


_USER = [*_ids("user", "customer", "visitor", "member", "client", "student", "reader"), "uid"]
_ITEM = [*_ids("item", "product", "movie", "article", "news", "book", "song", "track", "video"), "stockcode"]
_ITEM += ["sku", "asin", "isbn", "iid"]
RATING_NAMES = ["rating", "stars", "score", "correct"]

# The names of each field, the likeliest first, without case, spaces or punctuation.
_NAMES: dict[Kind, dict[str, list[str]]] = {
    "events": {
        "user": ["user", *_USER],
        "item": ["item", *_ITEM],
        "type": ["type", "eventtype", "event", "eventname", "action", "feedbacktype", "interaction"],
        "value": [
            "value",
            "eventvalue",
            *RATING_NAMES,
            "quantity",
            "qty",
            "plays",
            "playcount",
            "count",
            "amount",
        ],
        "revenue": ["revenue", "linetotal", "total"],
        "time": [
            *(
                "timestamp",
                "datetime",
                "time",
                "eventtime",
                "date",
                "ts",
                "createdat",
                "occurredat",
                "ratedat",
            ),
            *(
                "eventdate",
                "invoicedate",
                "orderdate",
                "purchasedate",
                "transactiondate",
                "created",
                "impressiontime",
            ),
        ],
        "id": ["eventid"],
        "recommendation_id": ["recommendationid"],
        "item_deleted": ["itemdeleted"],
    },
    "items": {
        "id": [*(name for name in _ITEM if name.endswith("id")), "id", *_ITEM],
        "title": ["title", "name", "productname", "itemname", "movietitle", "headline", "description"],
        "text": ["text", "description", "abstract", "summary", "body"],
        "category": ["category", "genre", "topic"],
        "subcategory": ["subcategory", "subtopic"],
        "tags": ["tags", "genres", "keywords", "categories"],
        "attributes": ["attributes"],
        "published_at": ["publishedat", "published", "publishedtime", "publishdate", "publicationdate"],
        "expires_at": ["expiresat", "expires", "expirydate"],
        "hidden": ["hidden"],
    },
    "users": {
        "id": [*(name for name in _USER if name.endswith("id")), "id", *_USER],
        "attributes": ["attributes"],
        "merged_ids": ["mergedids"],
    },
}
REQUIRED: dict[Kind, tuple[str, ...]] = {"events": ("user", "item"), "items": ("id",), "users": ("id",)}


class NoColumn(Invalid):
    """No name in the header is one of a required field's."""


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


class Matcher:
    def __init__(self, kind: Kind, options: Options) -> None:
        self.kind, self._names = kind, _NAMES[kind]
        self._ignored = {plain(name): name for name in options.ignore}
        own_id = {"items": "item", "users": "user"}.get(kind)
        self._given = {"id" if field == own_id else field: name for field, name in options.columns.items()}
        for field in self._given.keys() - self._names.keys():
            raise Invalid(f"--column {shown(field)}: the fields of {kind} are {', '.join(self._names)}.")

    @property
    def by_number(self) -> bool:
        """Whether columns were named by their numbers, as they are in a file without a header."""
        return all(self._given.get(field, "").isdecimal() for field in REQUIRED[self.kind])

    def numbers_a_header(self, row: Sequence[str]) -> bool:
        """Whether this row has the required fields' usual names in the columns that were given by number."""
        names = {str(n): plain(cell) for n, cell in enumerate(row, 1)}
        return all(names.get(self._given[field]) in self._names[field] for field in REQUIRED[self.kind])

    def ignores(self, name: str) -> bool:
        return plain(name) in self._ignored

    def match(self, header: Sequence[str]) -> dict[str, int]:
        """The place of each field that has a column."""
        names = [plain(name) for name in header]
        found = {}
        for field, name in self._given.items():
            if name in header or (plain(name) and plain(name) in names):
                found[field] = header.index(name) if name in header else names.index(plain(name))
        usual = {field: known for field, known in self._names.items() if field not in self._given}
        if "id" in usual and {"user", "item"} <= set(header):
            # Elsewhere a column called id mostly numbers the rows, and would make the next file's look old.
            usual["id"] = [*usual["id"], "id"]
        for field, known in usual.items():
            places = (names.index(name) for name in known if name in names and name not in self._ignored)
            if (place := next((place for place in places if place not in found.values()), None)) is not None:
                found[field] = place
        if "time" in usual and "time" in found and names[found["time"]] == "time":
            days = (name for name in usual["time"] if name.endswith("date") and name not in self._ignored)
            if day := next((name for name in days if name in names), None):
                found["date"] = names.index(day)
        return found

    def fit(self, header: Sequence[str]) -> tuple[bool, int]:
        """How much a row looks like the header: whether it has the required fields, and how many in all."""
        found = self.match(header)
        return all(field in found for field in REQUIRED[self.kind]), len(found)

    def require(self, header: Sequence[str]) -> dict[str, int]:
        found, listed = self.match(header), ", ".join(shown(name, 30) for name in header[:20])
        for field, name in self._given.items():
            if field not in found:
                raise Invalid(
                    f'--column {field}: there is no column "{shown(name)}". The columns are: {listed}.'
                )
        for unknown in self._ignored.keys() - set(map(plain, header)):
            raise Invalid(
                f'--ignore: there is no column "{shown(self._ignored[unknown])}". The columns are: {listed}.'
            )
        if missing := [field for field in REQUIRED[self.kind] if field not in found]:
            flags = " ".join(f"--column {field}=NAME" for field in missing)
            raise NoColumn(
                f"No column looks like the {' or the '.join(missing)}. The columns are: {listed}. "
                f"Add {flags}, or give columns' numbers if the file has no header."
            )
        for place in found.values():
            if header.count(header[place]) > 1:
                raise Invalid(f'Two columns are called "{shown(header[place])}". Rename one.')
        return found
