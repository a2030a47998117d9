import httpx

from tests.support.servers import eventually, serving


def is_closed(url):
    try:
        httpx.get(f"{url}/healthz", trust_env=False)
    except httpx.ConnectError:
        return True
    return False


def test_api_processes_free_the_port_when_their_parent_is_killed(tmp_path):
    with serving({"data_dir": tmp_path}, "--no-worker", "--workers", 2) as (url, process):
        process.kill()
        eventually(lambda: is_closed(url), 30)
