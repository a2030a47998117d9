import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from zipfile import ZipFile

from tests.support.servers import environment

ROOT = Path(__file__).parents[2]


def test_the_wheel_does_the_main_job_away_from_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    assert len(list(tmp_path.glob("site/*/py.typed"))) == 3
    assert {path.name for path in tmp_path.glob("site/**/*.js")} >= {"penchant.js", "shop.js"}
    (tmp_path / "events.csv").write_text("user,item\na,x\na,y\nb,x\n")
    # Without `site`, Python finds the dependencies but not the link to the checkout.
    path = os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    env = environment({"data_dir": tmp_path}) | {"PYTHONPATH": path}
    for words in (["import", "events", "events.csv"], ["train"], ["recommend", "b"]):
        said = subprocess.check_output(
            [sys.executable, "-S", "-m", "penchant", *words], cwd=tmp_path, env=env
        )
    assert said.splitlines()[1].split()[::2] == [b"y", b"personal"]
