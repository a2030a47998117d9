"""Metrics, logs and shutdown, of real processes."""

import json
import logging
import socket
from urllib.parse import urlsplit

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from penchant import logs
from penchant.settings import Settings
from tests.support import hobbies
from tests.support.client import ADMIN_KEY, API_KEY, Client, Site, bearer
from tests.support.servers import eventually, serving


def total(url, name, **labels):
    text = httpx.get(f"{url}/metrics", headers=bearer(API_KEY), trust_env=False).text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return sum(
        s.value for s in samples if s.name == f"penchant_{name}" and labels.items() <= s.labels.items()
    )


@pytest.mark.slow
def test_metrics_add_up_over_processes_and_logs_hold_ids_but_no_secrets(tmp_path):
    with Site(data_dir=tmp_path / "data") as site, (log := tmp_path / "log").open("w") as file:
        hobbies.populate(site.replica())
        site.train("als"), site.train("mf", learning_rate=100)
        with (
            serving(site.values, "--workers", 2, stdout=file, stderr=file) as (url, _),
            Client.of(url) as api,
        ):
            # A new connection for each call, which either process may take.
            api.http.headers["Connection"] = "close"
            visitor = api.browser()
            for n in range(20):
                api.post("events", {"user": "u", "item": "baking:1", "type": f"own{n}", "id": n % 15})
                api.get("/v1/recommendations", user="baking:fan1", model="als")
                visitor.get("/v1/recommendations")
            api.http.get(f"/v1/users/{API_KEY}?key={ADMIN_KEY}", headers={"X-Request-ID": API_KEY})
            assert (
                api.http.get("/v1/nothing", headers={"X-Request-ID": "mine-1"}).headers["X-Request-ID"]
                == "mine-1"
            )
            eventually(lambda: total(url, "workers") == 1)
            assert [
                total(url, "request_seconds_count", route="/v1/recommendations"),
                total(url, "requests_total", route="/v1/users/{id}", status="422"),
                total(url, "events_total", type="other"),
                total(url, "lists_total", model="als", outcome="tailored"),
                total(url, "lists_total", model="auto", outcome="fallback"),
                total(url, "cache_lookups_total"),
                total(url, "jobs_total", model="mf", status="failed"),
            ] == [40, 1, 15, 20, 20, 20, 1]
            assert total(url, "cache_lookups_total", result="miss") <= 2
            assert 0 < total(url, "model_age_seconds", model="als") < 600
    lines = [json.loads(line) for line in log.read_text().splitlines()[2:]]
    assert [line["status"] for line in lines if line.get("request_id") == "mine-1"] == [404]
    assert len({line["request_id"] for line in lines if line.get("route") == "/v1/recommendations"}) == 40
    assert not any(secret in log.read_text() for secret in (ADMIN_KEY, API_KEY, visitor.key, "baking:fan1"))


def test_a_secret_in_a_message_or_a_traceback_is_hidden():
    secrets = [API_KEY, "admin_" + "0" * 48, "eyJhbGci.eyJzdWIi.c2ln"]
    failure = (ValueError, ValueError(*secrets, "\ud800"), None)
    record = logging.makeLogRecord(
        {"msg": "%s\n%s %s", "args": tuple(secrets), "exc_info": failure, "levelname": "ERROR"}
    )
    line = json.loads(logs.Lines(Settings(api_key=API_KEY), plain=False).format(record))
    assert (line["message"], line["error"].count("[hidden]")) == ("[hidden]\n[hidden] [hidden]", 3)


def test_a_request_in_flight_is_finished_at_shutdown(tmp_path):
    body = b'{"events": [{"user": "u", "item": "i"}]}'
    head = f"POST /v1/events HTTP/1.1\r\nAuthorization: Bearer {API_KEY}\r\nContent-Length: {len(body)}\r\n"
    with serving({"data_dir": tmp_path, "api_key": API_KEY}, "--no-worker") as (url, process):
        address = ("127.0.0.1", urlsplit(url).port)

        def is_closed():
            with socket.socket() as probe:
                return probe.connect_ex(address)

        with socket.create_connection(address) as caller:
            caller.sendall(f"{head}Host: penchant\r\nExpect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in caller.recv(100)
            process.terminate()
            eventually(is_closed)
            caller.sendall(body)
            assert caller.makefile("rb").read().endswith(b'{"stored":1,"duplicates":0}')
        assert process.wait(20) == 0
