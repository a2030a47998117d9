"""Requests that schemathesis makes up from the OpenAPI schema get no 500, and answers that match it."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import hobbies
from tests.support.client import ADMIN_KEY, API_KEY, PUBLIC_KEY, Site

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


@pytest.mark.parametrize("storage", ["postgres"], indirect=True)
@pytest.mark.parametrize("credential", ["none", "public", "token", "api", "admin"])
def test_no_request_breaks_the_service_or_its_schema(storage, tmp_path, credential):
    pytest.importorskip("schemathesis")
    with Site(**storage, browser_calls=10**6, new_visitors=10**6) as site:
        hobbies.populate(api := site.replica())
        site.train()
        keys = {"public": PUBLIC_KEY, "token": api.browser().key, "api": API_KEY, "admin": ADMIN_KEY}
        options = [
            f"--checks={CHECKS}",
            "--seed=1",
            "--max-examples=25",
            "--phases=examples,coverage,fuzzing",
        ]
        options += [f"--header=Authorization: Bearer {keys.get(credential, 'wrong')}", "--max-redirects=0"]
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.http.base_url}/openapi.json"]
        done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
