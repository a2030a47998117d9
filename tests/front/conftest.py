import pytest

from tests.support import hobbies


@pytest.fixture(scope="module")
def one(shop):
    """A replica of the shop, whose items get a public `price` and a private `cost` here."""
    prices = {item["id"]: n % hobbies.GEAR for n, item in enumerate(hobbies.items())}
    priced = [{"id": id_, "attributes": {"price": price, "cost": price / 2}} for id_, price in prices.items()]
    shop.replicas[0].call("PATCH", "/v1/items", {"items": priced})
    return shop.replicas[0]


@pytest.fixture
def other(shop):
    return shop.replicas[1]
