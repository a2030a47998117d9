import numpy as np

from penchant_models.factorization import bpr
from tests.support.arrays import Hobbies, fit, top, world_of
from tests.support.hobbies import GEAR


def test_scores_are_those_trained_when_the_users_last_column_moved_as_on_a_gpu(monkeypatch):
    known, train, trained = Hobbies(), bpr.fit_implicit, []

    def as_on_a_gpu(*arguments, **options):
        users, items = train(*arguments, **options)
        users[:, -1] = np.random.default_rng(0).normal(0.25, 0.7, len(users))
        trained.append(users @ items.T)
        return users, items

    monkeypatch.setattr(bpr, "fit_implicit", as_on_a_gpu)
    model = fit("bpr", known.data, popularity=0)
    scores = model.arrays["user_vectors"] @ model.arrays["item.vector"].T
    np.testing.assert_allclose(scores, trained[0], atol=1e-5)
    newcomer = known.user(rates=[(GEAR + n, 5) for n in range(4)])
    assert min(entry.item for entry in top(model, world_of(model, known.data), newcomer)) >= GEAR
