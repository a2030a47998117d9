"""How much of the exact top 10 a list holds, where the exact one comes from scoring every item."""

import time
from contextlib import closing

import numpy as np

from penchant.deployment import open_deployment
from penchant.records.requests import RecommendationRequest, SimilarRequest
from penchant.serving.calls import Call, admit
from penchant.serving.engine import Engine
from penchant.serving.plans import Plan
from penchant.serving.profiles import Profiles
from penchant.settings import Settings

PAIRS = 50_000_000  # scored for one figure, at most
REQUESTS = {
    "lists": lambda n, **given: RecommendationRequest(user=str(n), **given),
    "filtered to 5%": lambda n, **given: RecommendationRequest(
        user=str(n), filter={"price": {"$lt": 500}}, **given
    ),
    "similar": lambda n, **given: SimilarRequest(item=[str(13 * n)], **given),
}


def recall(engine, deployment, request):
    (answer,), replica = engine.answer([call := Call(request)]), engine._replica
    admit(call, None, replica)
    profiles = Profiles(replica, deployment.cache, {(user, call.model) for user in call.users})
    plan = Plan.of(call, time.time(), replica, profiles)
    model, world, query = plan.ranker.model, plan.ranker.world, plan.query
    taste, keys = model.prepare(query.taste, query.at, world), plan.ranker.eligible(query).nonzero()[0]
    parts = np.array_split(keys[world.items.placed(keys)], 1 + len(keys) // 2_000)
    scores = np.concatenate([model.score([taste], query.at, [part], world)[0] for part in parts])
    return np.mean([entry["score"] >= np.partition(scores, -10)[-10] for entry in answer["items"]])


def report_recall(rig, models, at=None):
    with open_deployment(Settings(**rig.settings)) as deployment, closing(Engine(deployment)) as engine:
        asked = range(min(300, PAIRS // len(engine._replica.catalogue.ids)))
        for model in models:
            for name, make in REQUESTS.items():
                share = np.mean([recall(engine, deployment, make(n, model=model, at=at)) for n in asked])
                print(f"{model}, {name}: {share:.1%} of the exact top 10, over {len(asked)}", flush=True)
