"""Makes a small deployment in today's format, which the tests then hold all later code to.

python -m tools.sample_store tests/stored/NAME

Run it once for each format that is released, and leave the earlier samples as they are.
"""

import gzip
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import delete, insert, select

from penchant.store.tables import metadata
from penchant_models import registry
from tests.support import hobbies, servers
from tests.support.client import Site

_START = 1_750_000_000
_SMALL = {"factors": 8, "epochs": 2}
_LISTINGS = ["events", "items", "users", "users/visitor", "admin/jobs", "admin/models", "admin/scenarios"]


def _fill(site):
    """Gives the models that it trained, and the time of the last event."""
    api = site.replica()
    api.post("items", *(item | {"published_at": _START, "tags": ["gear"]} for item in hobbies.items()))
    api.post("users", *hobbies.users()[::6])
    known = {user["id"] for user in hobbies.users()[::6]}
    events = [event for event in hobbies.events() if event["user"] in known]
    api.post("events", *(event | {"time": _START + 600 * n} for n, event in enumerate(events)))
    models = [name for name in registry.MODELS if registry.model_type(name).traits.needs_training]
    for model in models:
        fields = registry.model_type(model).params_type.model_fields
        assert site.train(model, **{n: v for n, v in _SMALL.items() if n in fields}).status == "succeeded"
    last = _START + 600 * len(events)
    api.post(
        "items", hobbies.gear("sailing", "new", published_at=last, attributes={"price": 2.5, "茶": ["é"]})
    )
    whole = {"type": "purchase", "value": 2, "revenue": 5, "id": "order", "recommendation_id": "list"}
    api.click("visitor", "sailing:new", time=last, **whole)
    api.call("POST", "/v1/merges", {"from": "visitor", "into": "sailing:member"})
    api.call("PATCH", "/v1/items/baking:1", {"hidden": True})
    api.call("DELETE", "/v1/items/baking:2")
    api.call("DELETE", "/v1/users/baking:fan6")
    api.call(
        "PUT", "/v1/admin/scenarios/home", {"variants": {"a": {"request": {"k": 3}}, "b": {"holdout": True}}}
    )
    api.answer(user="baking:fan0", scenario="home")
    return models, last


def _answers(api, models, at):
    lists = [
        f"recommendations?model={model}&at={at}&k=5&user={user}"
        for model in models
        for user in ("baking:fan0", "visitor")
    ]
    records = [f"{path}?limit=1000" if path in _LISTINGS[:3] else path for path in _LISTINGS]
    return {
        "records": {path: api.get(f"/v1/{path}") for path in [*records, "admin/scenarios/home/results"]},
        "lists": {path: api.get(f"/v1/{path}")["items"] for path in lists},
    }


def _as_postgres(site):
    """The same rows, so that one set of bundles serves both."""
    with servers.postgres_server() as url, Site(data_dir=site.settings.data_dir, database_url=url) as twin:
        with site.db.read() as source, twin.db.write() as target:
            for table in metadata.sorted_tables:
                target.execute(delete(table))
                if rows := source.execute(select(table)).mappings().all():
                    target.execute(insert(table), [dict(row) for row in rows])
        dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", url], text=True)
    return re.sub(r"(?m)^\\.*$", "", dump)  # those lines are for psql alone


def main(target):
    target.mkdir(parents=True)
    with TemporaryDirectory() as folder, Site(data_dir=folder) as site:
        models, at = _fill(site)
        answers = _answers(site.replicas[0], models, at)
        with site.db.read() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (f"{folder}/copy.db",))
        files = {
            "penchant.db": Path(folder, "copy.db").read_bytes(),
            "postgres.sql": _as_postgres(site).encode(),
        }
        for name, content in (files | {"answers.json": json.dumps(answers).encode()}).items():
            (target / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))
        shutil.make_archive(str(target / "models"), "zip", Path(folder, "models"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
