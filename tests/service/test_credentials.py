"""Who may call each route. A new route fails here until it is listed."""

import re

import pytest

from tests.support.client import ADMIN_KEY, API_KEY, PUBLIC_KEY

WEAKEST_FIRST = ["none", "public", "token", "api", "admin"]
# The routes by the weakest credential that opens them.
ROUTES = {
    "none": {"GET": "/ /healthz /readyz /docs /openapi.json /penchant.js /penchant.d.ts"},
    "public": {"POST": "/v1/tokens"},
    "token": {
        "GET": "/v1/recommendations /v1/similar",
        "POST": "/v1/recommendations /v1/similar /v1/scores /v1/events",
    },
    "api": {
        "GET": "/metrics /v1/events /v1/items /v1/users /v1/items/{id} /v1/users/{id}",
        "POST": "/v1/items /v1/users /v1/merges",
        "PATCH": "/v1/items /v1/items/{id} /v1/users/{id}",
        "DELETE": "/v1/items/{id} /v1/users/{id}",
    },
    "admin": {
        "GET": "/v1/admin/why /v1/admin/jobs /v1/admin/jobs/{id} /v1/admin/models /v1/admin/scenarios "
        "/v1/admin/scenarios/{name} /v1/admin/scenarios/{name}/results",
        "POST": "/v1/admin/retrain /v1/admin/jobs/{id}/cancel /v1/admin/models/{version}/activate",
        "PUT": "/v1/admin/scenarios/{name}",
        "DELETE": "/v1/admin/scenarios/{name}",
    },
}
NEEDS = {
    (method, path): weakest
    for weakest, methods in ROUTES.items()
    for method, paths in methods.items()
    for path in paths.split()
}


@pytest.fixture(scope="module")
def api(shop):
    return shop.replicas[0]


def test_every_route_is_listed(api):
    described = {
        (m.upper(), path) for path, methods in api.get("/openapi.json")["paths"].items() for m in methods
    }
    assert described <= NEEDS.keys()
    assert {NEEDS[route] for route in NEEDS.keys() - described} == {"none"}


@pytest.mark.parametrize("credential", WEAKEST_FIRST)
def test_a_credential_opens_its_own_routes_and_no_others(api, credential):
    keys = {"public": PUBLIC_KEY, "token": api.browser().key, "api": API_KEY, "admin": ADMIN_KEY}
    invalid = ["", "Bearer", "Bearer wrong", f"Basic {API_KEY}"]
    for header in invalid if credential == "none" else [f"Bearer {keys[credential]}"]:
        for (method, path), weakest in NEEDS.items():
            # A stray parameter is refused after the credential, and keeps the call from changing anything.
            url = re.sub(r"\{.*\}", "x", path) + "?stray=1"
            answer = api.http.request(method, url, headers={"Authorization": header}, follow_redirects=True)
            if WEAKEST_FIRST.index(credential) >= WEAKEST_FIRST.index(weakest):
                assert answer.status_code == (200 if weakest == "none" else 422), (method, path)
            else:
                assert answer.status_code == (401 if credential == "none" else 403), (method, path)
