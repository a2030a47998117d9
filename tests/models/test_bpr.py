import numpy as np

from penchant_models.factorization import bpr
from penchant_models.run import Run
from tests.support.arrays import Hobbies, fit


def test_item_biases_keep_their_weight_when_training_shrinks_the_users_constant(monkeypatch):
    data, train = Hobbies().data, bpr.fit_implicit

    def as_on_a_gpu(*arguments, **options):
        users, items = train(*arguments, **options, num_threads=1)
        users[:, -1] *= constant
        items[:, -1] /= constant
        return users, items

    monkeypatch.setattr(bpr, "fit_implicit", as_on_a_gpu)
    scores = {}
    for constant in (1, 0.25):
        arrays = fit("bpr", data, Run("cpu")).arrays
        scores[constant] = arrays["user_vectors"] @ arrays["item.vector"].T
    np.testing.assert_allclose(scores[0.25], scores[1], atol=1e-5)
