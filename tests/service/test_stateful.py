"""Any order of writes on two replicas gives what a few dictionaries say it should."""

from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.support.hobbies import SOON, START

USERS, ITEMS, REPLICAS = st.sampled_from("abc"), st.sampled_from("wxyz"), st.sampled_from([0, 1])
ATTRIBUTES = st.dictionaries(st.sampled_from(["club", "size"]), st.sampled_from(["baking", 3, None]))
FIELDS = st.fixed_dictionaries(
    {}, optional={"hidden": st.booleans(), "category": st.sampled_from(["baking", "sailing"])}
)
EVENTS = st.tuples(
    USERS, ITEMS, st.sampled_from(["click", "impression", "dislike"]), st.none() | st.sampled_from("12")
)


def present(attributes):
    return {name: value for name, value in attributes.items() if value is not None}


class Reference(RuleBasedStateMachine):
    """Each run has ids of its own. `items` holds None for one that was deleted."""

    def __init__(self, site, run):
        super().__init__()
        self.site, self.name = site, f"{run}/".__add__
        self.users, self.items, self.aliases, self.events = {}, {}, {}, []

    def own(self, user):
        return self.aliases.get(user, user)

    def call(self, replica, method, path, body=None, status=200):
        answer = self.site.replicas[replica].http.request(method, f"/v1/{path}", json=body)
        assert answer.status_code == status, answer.text
        return answer.json() if answer.content else None

    @rule(replica=REPLICAS, batch=st.lists(EVENTS, min_size=1, max_size=3))
    def post_events(self, replica, batch):
        before, name = len(self.events), self.name
        for user, item, kind, id_ in batch:
            if id_ is None or id_ not in [event[-1] for event in self.events]:
                self.events.append((self.own(user), item, kind, id_))
                self.users.setdefault(self.own(user), {})
                self.items.setdefault(item, {"hidden": False})
        sent = [
            {"user": name(user), "item": name(item), "type": kind, "id": id_ and name(id_), "time": START}
            for user, item, kind, id_ in batch
        ]
        assert self.call(replica, "POST", "events", {"events": sent})["stored"] == len(self.events) - before

    @rule(replica=REPLICAS, item=ITEMS, fields=FIELDS)
    def post_item(self, replica, item, fields):
        self.items[item] = {"hidden": (self.items.get(item) or {}).get("hidden", False)} | fields
        self.call(replica, "POST", "items", {"items": [{"id": self.name(item), **fields}]})

    @rule(replica=REPLICAS, item=ITEMS, fields=FIELDS)
    def patch_item(self, replica, item, fields):
        if stored := self.items.get(item):
            stored.update(fields)
        self.call(replica, "PATCH", f"items/{self.name(item)}", fields, 200 if stored else 404)

    @rule(replica=REPLICAS, item=ITEMS)
    def delete_item(self, replica, item):
        self.items[item] = None
        self.call(replica, "DELETE", f"items/{self.name(item)}", status=204)

    @rule(replica=REPLICAS, user=USERS, attributes=ATTRIBUTES)
    def post_user(self, replica, user, attributes):
        self.users[self.own(user)] = present(attributes)
        self.call(replica, "POST", "users", {"users": [{"id": self.name(user), "attributes": attributes}]})

    @rule(replica=REPLICAS, user=USERS, attributes=ATTRIBUTES)
    def patch_user(self, replica, user, attributes):
        if is_stored := (own := self.own(user)) in self.users:
            self.users[own] = present(self.users[own] | attributes)
        status = 200 if is_stored else 404
        self.call(replica, "PATCH", f"users/{self.name(user)}", {"attributes": attributes}, status)

    @rule(replica=REPLICAS, user=USERS)
    def erase_user(self, replica, user):
        self.users.pop(own := self.own(user), None)
        self.events = [event for event in self.events if event[0] != own]
        self.aliases = {alias: owner for alias, owner in self.aliases.items() if owner != own}
        self.call(replica, "DELETE", f"users/{self.name(user)}", status=204)

    @rule(replica=REPLICAS, source=USERS, member=USERS)
    def merge(self, replica, source, member):
        into, is_new = self.own(member), self.own(source) != self.own(member)
        status = 409 if is_new and source in self.aliases else 200
        if is_new and status == 200:
            self.users[into] = self.users.pop(source, {}) | self.users.get(into, {})
            self.aliases = {a: into if o == source else o for a, o in self.aliases.items()} | {source: into}
            self.events = [(self.own(user), *rest) for user, *rest in self.events]
        if source != member:
            self.call(
                replica, "POST", "merges", {"from": self.name(source), "into": self.name(member)}, status
            )

    @rule(replica=REPLICAS, user=USERS)
    def read_user(self, replica, user):
        own, name = self.own(user), self.name
        found = self.call(replica, "GET", f"users/{name(user)}", status=200 if own in self.users else 404)
        assert found.get("attributes") == self.users.get(own)
        listed = self.call(replica, "GET", f"events?user={name(user)}")["events"]
        assert [(event["item"], event["type"]) for event in listed] == [
            (name(item), kind) for who, item, kind, _ in self.events if who == own
        ]

    @rule(replica=REPLICAS, user=USERS, model=st.sampled_from(["auto", "als", "mf"]), repeats=st.booleans())
    def recommend(self, replica, user, model, repeats):
        self.check_list(replica, user, model, repeats, "baking")

    @invariant()
    def lists_follow(self):
        self.check_list(1, "a", "als", False, None)

    def check_list(self, replica, user, model, repeats, category):
        barring = {"dislike"} if repeats else {"dislike", "click"}
        barred = {item for who, item, kind, _ in self.events if who == self.own(user) and kind in barring}
        eligible = {
            self.name(item)
            for item, fields in self.items.items()
            if fields
            and not fields["hidden"]
            and item not in barred
            and category in (None, fields.get("category"))
        }
        request = {"user": self.name(user), "model": model, "k": 500, "repeats": repeats, "at": SOON}
        ids = self.site.replicas[replica].ids(**request, category=category and [category])
        assert sorted(id_ for id_ in ids if id_.startswith(self.name(""))) == sorted(eligible)


def test_two_replicas_agree_with_the_reference(shop):
    runs = count()
    quick = settings(max_examples=8, stateful_step_count=40)
    run_state_machine_as_test(lambda: Reference(shop, next(runs)), settings=quick)
