"""What a user may say about a file, and what an import says back."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["events", "items", "users"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Progress = Callable[[str, int, int | None], None]  # what is being done, rows done, rows in all if known

_MOST_EXAMPLES = 3


@dataclass(frozen=True)
class Options:
    columns: Mapping[str, str] = field(default_factory=dict)  # a field's column, by name or by number from 1
    ignore: Sequence[str] = ()
    type: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    dates: DateOrder | None = None
    decimal: Literal["point", "comma"] | None = None


@dataclass
class Report:
    kind: Kind
    columns: list[tuple[str, str]] = field(default_factory=list)  # each column's name, and how it was read
    stored: int = 0
    already_stored: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # rows, by reason
    skipped_at: dict[str, list[int]] = field(default_factory=dict)  # the first few lines, by reason
    is_untimed: bool = False
    undated: int = 0  # events without a time
    types: Counter[str] = field(default_factory=Counter)

    def skip(self, reason: str, lines: Sequence[int]) -> None:
        if lines:
            self.skipped[reason] += len(lines)
            self.skipped_at[reason] = [*self.skipped_at.get(reason, ()), *lines[:_MOST_EXAMPLES]][
                :_MOST_EXAMPLES
            ]
