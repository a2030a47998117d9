"""Rewrites the tables in docs/ that come from the code. Each stands between two comments."""

import json
import re
from pathlib import Path

from penchant.settings import PREFIX, Settings
from penchant_models.evaluation.tuning import ranges
from penchant_models.model import Params
from penchant_models.registry import MODELS, model_type

DOCS = Path(__file__).parents[1] / "docs"
_BLOCK = re.compile(r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(heading, fields, tuned):
    def default(field):
        return (
            ""
            if field.default_factory or field.default is None
            else f"`{json.dumps(field.default).strip(chr(34))}`"
        )

    def meaning(name, field):
        mark = tuned.get(name)
        return field.description + (f" Tuned from {mark.low:g} to {mark.high:g}." if mark else "")

    rows = [f"| `{name}` | {default(field)} | {meaning(name, field)} |" for name, field in fields.items()]
    return "\n".join([f"| {heading} | Default | Meaning |", "|---|---|---|", *rows, ""])


def _block(name):
    if name == "settings":
        variables = {PREFIX + name.upper(): field for name, field in Settings.model_fields.items()}
        return _table("Variable", variables, {})
    params = model_type(name).params_type
    own = {name: field for name, field in params.model_fields.items() if name not in Params.model_fields}
    return _table("Parameter", own, ranges(params))


def rendered(page):
    return _BLOCK.sub(lambda found: found[1] + _block(found[2]) + found[3], page.read_text(encoding="utf-8"))


def missing():
    """The tables that no page has."""
    text = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    return {"settings", *MODELS} - {found[2] for found in _BLOCK.finditer(text)}


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(rendered(page), encoding="utf-8")
