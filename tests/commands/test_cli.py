import json
import subprocess
import sys

import pytest

from penchant.cli import main
from penchant_models.registry import MODELS
from tests.support import hobbies
from tests.support.servers import PENCHANT, environment, free_port


def run(settings, *words, **options):
    command = [*PENCHANT, *map(str, words)]
    return subprocess.run(command, env=environment(settings), capture_output=True, text=True, **options)


@pytest.mark.parametrize("storage", ["sqlite"], indirect=True)
def test_import_train_recommend_status_and_export(storage, tmp_path):
    def say(*words):
        done = run(storage, *words)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    for kind, records in (("items", hobbies.items()), ("events", hobbies.events())):
        (path := tmp_path / f"{kind}.json").write_text(json.dumps(records))
        assert f"Would store {len(records):,} {kind}" in say("import", kind, path, "--dry-run")
        assert f"Stored {len(records):,} {kind}" in say("import", kind, path)
    assert "is live" in say("train", "--param", "seconds=2")
    assert say("recommend", "sailing:fan1").count("personal  sailing gear") == 10
    answer = json.loads(say("recommend", "sailing:fan1", "-k", 3, "--json"))
    assert len(answer["items"]) == 3
    assert run(storage, "train", "mf", "--param", "learning_rate=100").returncode == 1
    status = say("status")
    assert all(part in status for part in (answer["version"], f"{len(records):,}", "diverged"))
    assert [json.loads(line)["item"] for line in say("export", "events").splitlines()] == [
        r["item"] for r in records
    ]
    before, new = say("keys"), run(storage, "keys", "rotate", "api", "--grace", 0).stdout.strip()
    assert say("keys") == before.replace(before.split()[3], new) != before


@pytest.mark.slow
def test_evaluate_gives_a_table_json_and_a_plot_and_makes_nothing_live(tmp_path):
    settings = {"data_dir": tmp_path}
    (path := tmp_path / "events.json").write_text(json.dumps(hobbies.events()))
    run(settings, "import", "events", path, check=True)
    chosen = ["als", "average:of=user", "mf:learning_rate=100"]
    head, als, average, failed = run(
        settings, "evaluate", *chosen, "--plot", tmp_path / "a.png"
    ).stdout.splitlines()
    assert head.split()[:3] == ["model", "RMSE", "MAE"]
    assert (len(als.split()), len(average.split()), "diverged" in failed) == (7, 10, True)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    whole = json.loads(run(settings, "evaluate", "--json", "--split", "last", "--lists", 30).stdout)
    assert [result["model"] for result in whole["models"] if "ndcg" not in result["metrics"]] == ["content"]
    assert len(whole["models"]) == len(MODELS)
    assert (
        "penchant train knn --param" in run(settings, "evaluate", "knn", "--tune", "--tune-seconds", 1).stdout
    )
    assert "none is live" in run(settings, "status").stdout


@pytest.mark.parametrize(
    ("words", "settings", "cause"),
    [
        (["train"], {}, "Send clicks"),
        (["evaluate"], {}, "Import more"),
        (["evaluate", "mf:size=3"], {}, "mf takes"),
        (["evaluate", "--plot", "a.bmp"], {}, ".png"),
        (["train", "magic"], {}, "the models are"),
        (["train", "--param", "factors"], {}, "NAME=VALUE"),
        (["recommend", "u", "-k", "0"], {}, "k: "),
        (["recommend", "u", "-k", "many"], {}, "valid integer"),
        (["recommend", "u", "--model", "bpr"], {}, "penchant train bpr"),
        (["import", "events", "nothing.csv"], {}, "No such file"),
        (["import", "events", "a.csv", "--encoding", "klingon"], {}, "klingon"),
        (["import", "items", "a.csv", "--type", "view"], {}, "for events"),
        (["export", "events", "events.doc"], {}, ".csv"),
        (["export", "recommendations", "--scenario", "mail"], {}, "no scenario"),
        (["keys", "rotate", "api"], {"api_key": "secret" * 3}, "PENCHANT_API_KEY"),
        (["status"], {"device": "tpu"}, "PENCHANT_DEVICE"),
        (["status"], {"api_key": "secret"}, "PENCHANT_API_KEY"),
        (["status"], {"event_weights": "{"}, "PENCHANT_EVENT_WEIGHTS"),
        (["status"], {"redis_url": "secret"}, "PENCHANT_REDIS_URL"),
        (["status"], {"database_url": "mysql://u:secret@x/y"}, "PENCHANT_DATABASE_URL"),
        (
            ["serve"],
            {"database_url": f"postgres://u:secret@127.0.0.1:{free_port()}/y"},
            "database cannot be used",
        ),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_mistake_gets_one_line_that_names_it(tmp_path, monkeypatch, capsys, words, settings, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["penchant", *words])
    for name, value in ({"data_dir": tmp_path} | settings).items():
        monkeypatch.setenv(f"PENCHANT_{name.upper()}", str(value))
    with pytest.raises(SystemExit) as ended:
        main()
    code = ended.value.code
    assert code
    (line,) = (capsys.readouterr().err + (code if isinstance(code, str) else "")).splitlines()
    assert cause in line
    assert "secret" not in line


def test_help_imports_nothing_heavy():
    script = "import sys, penchant.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic", "sqlalchemy", "polars", "fastapi"} & set(loaded)
