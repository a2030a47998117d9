import shutil
import subprocess
from pathlib import Path

from tests.support.client import ADMIN_KEY, Site


def test_a_generated_client_compiles_and_its_calls_work(tmp_path, program):
    def run(*words):
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    folder = shutil.copytree(Path(__file__).parent / "typescript", tmp_path / "client")
    run(program("npm"), "ci", "--no-audit", "--no-fund", "--prefer-offline")
    with Site(data_dir=tmp_path / "data") as site:
        http = site.replica().http
        for name in ("openapi.json", "penchant.d.ts"):
            (folder / name).write_bytes(http.get(f"/{name}").content)
        run("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "api.ts")
        run("node_modules/.bin/tsc", "--strict", "--target", "es2022", "--module", "nodenext", "use.ts")
        assert run("node", "use.js", str(http.base_url), ADMIN_KEY).split() == ["b", "c", "one", "not_found"]
