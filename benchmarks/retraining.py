"""`als` again after 10% more events, beside implicit from scratch with the same settings.

python -m benchmarks.retraining [SIZE]
"""

import sys
import time
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from implicit.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks import generated
from benchmarks.rig import Rig
from penchant.deployment import open_deployment
from penchant.settings import Settings
from penchant.store import arrays, versions
from penchant_models import registry
from penchant_models.evaluation.exam import Exam
from penchant_models.evaluation.splits import Plan
from penchant_models.factorization.als import Als, AlsParams
from penchant_models.factorization.liked import Liked, noise
from penchant_models.run import Run

HELD = 20_000


def by_implicit(data):
    """Its seconds, from a matrix in memory, and its factors in a model that can be examined like ours."""
    params, (users, items, matrix) = AlsParams(), Liked.of(data.events)
    matrix.data = 1 + params.confidence * matrix.data
    penalty, began = noise(matrix) / 2, time.perf_counter()
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(params.factors, penalty, iterations=params.iterations, random_state=0)
        peer.fit(sp.csr_matrix(matrix), show_progress=False)
    seconds, vectors = time.perf_counter() - began, peer.item_factors.astype(np.float64)
    gram = vectors.T @ vectors + penalty * np.eye(params.factors)
    return seconds, Als.assemble(
        data, params, (users, peer.user_factors), (items, peer.item_factors), gram=gram
    )


def live(deployment):
    with deployment.db.read() as connection:
        manifest, own = deployment.bundles.load(versions.live(connection)["als"])
    return registry.restore("als", manifest.params, own)


def main(size):
    events = generated.events(size)
    first = int((len(events) - HELD) / 1.1)
    with Rig.empty() as rig, open_deployment(Settings(**rig.settings)) as deployment:
        rig.fill(size, events[:first])
        rig.train("als")
        earlier, costs = live(deployment), []
        for rows, words in ((events[first:-HELD], ["train", "als"]), (events[-HELD:], ["status"])):
            rows.write_csv(rig.folder / "more.csv")
            rig.run("import", "events", rig.folder / "more.csv")
            costs.append(rig.run(*words))
        whole, again = arrays.snapshot(deployment.db, {})[0], live(deployment)
        data, began = replace(whole, events=whole.events[:-HELD]), time.perf_counter()
        registry.train("als", data, AlsParams(), Run(earlier=earlier))
        fitting, (seconds, peer) = time.perf_counter() - began, by_implicit(data)
        exam = Exam(whole, Plan("replay", HELD / len(events), most_lists=5_000))
        ours, theirs = (exam.gains(model, lambda _: None) for model in (again, peer))
    print(f"implicit: {seconds:.1f} s, NDCG@10 {theirs.mean():.4f}")
    print(f"Fitting: {fitting:.1f} s, {seconds / fitting:.1f}x. The whole command: {costs[0]}.")
    doubt = np.std(ours - theirs) / len(ours) ** 0.5
    print(f"NDCG@10 {ours.mean():.4f}. The difference's standard error is {doubt:.4f}.")


if __name__ == "__main__":
    main(generated.SIZES[(sys.argv[1:] or ["medium"])[0]])
