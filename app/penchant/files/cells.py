"""Keeps text as text where a cell may pass for a formula, a number or a missing value."""

import re

import polars as pl

NULLS = ["NULL", "\\N"]  # as databases write them, which unlike "NA" and "None" are nobody's name
MISSING = [*NULLS, "null", "NaN", "nan", "NA", "N/A", "n/a", "None"]
MISSING += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!"]
WHOLE_FLOAT = r"^-?[0-9]+[.,]0+$"
SCIENTIFIC = r"^[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+$"

_MISTAKABLE = "|".join(
    [r"[=+\-@\s].*", r".*\s", WHOLE_FLOAT[1:-1], SCIENTIFIC[1:-1], *(m.replace("\\", r"\\") for m in MISSING)]
)
_GUARDED = f"(?s)^'('*(?:{_MISTAKABLE}))$"
_NEEDS_GUARD = re.compile(f"(?s)'*(?:{_MISTAKABLE})")


def guard(text: str) -> str:
    """Spreadsheets take a cell that starts with an apostrophe as text."""
    return "'" + text if _NEEDS_GUARD.fullmatch(text) else text


def guard_in_sheet(text: str) -> str:
    """A sheet keeps text apart from formulas and numbers by itself."""
    return guard(text) if text in MISSING or text != text.strip() or text.startswith(("'", '="')) else text


def tidy(cells: pl.Expr) -> pl.Expr:
    """Without the spaces or the ="..." around it, unless it is guarded, and null if nothing is left."""
    bare = cells.str.strip_chars().str.replace('^="([^"]*)"$', "${1}")
    guarded = cells.str.starts_with("'") & cells.str.contains(_GUARDED)
    return pl.when(guarded).then(cells).otherwise(bare).replace("", None)


def unguard(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(_GUARDED, "${1}")


def unless_missing(cells: pl.Expr) -> pl.Expr:
    return pl.when(~cells.is_in(MISSING)).then(cells)


def apply(expression: pl.Expr, text: pl.Series) -> pl.Series:
    """For an expression of the column `text`."""
    return text.to_frame("text").select(expression).to_series()
