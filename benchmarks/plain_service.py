"""The service that a team might write instead: a user's factors from Redis, one product, and a top ten.

It checks no key, filters nothing and knows of no new event.
"""

import os

import numpy as np
import redis
from fastapi import FastAPI

app = FastAPI()
cache = redis.from_url(os.environ["REDIS_URL"])
catalogue = np.random.default_rng(0).standard_normal(
    (int(os.environ["ITEMS"]), int(os.environ["FACTORS"])), np.float32
)


@app.get("/nothing")
async def nothing() -> dict[str, bool]:
    return {"done": True}


@app.get("/v1/recommendations")
def recommend(user: str, k: int = 10) -> list[dict[str, str | float]]:
    scores = catalogue @ np.frombuffer(cache.get(f"plain:{user}"), np.float32)
    top = np.argpartition(scores, -k)[-k:]
    return [{"id": str(item), "score": float(scores[item])} for item in top[np.argsort(-scores[top])]]
