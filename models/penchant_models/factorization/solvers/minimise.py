"""Minimises the penalised loss, with torch on a GPU and with the kernels otherwise."""

from typing import Literal

from penchant_models.factorization.solvers.penalties import Pulls
from penchant_models.factorization.solvers.problem import Problem, Unknowns
from penchant_models.factorization.solvers.start import Start
from penchant_models.learning.devices import torch_device
from penchant_models.learning.stopping import learn
from penchant_models.run import Run

Solver = Literal["sgd", "als"]
_ADAM_PACE = 0.25  # of the learning rate of plain descent


def minimise(
    problem: Problem, pulls: Pulls, solver: Solver, rate: float, epochs: int, seed: int, run: Run
) -> Unknowns:
    start = Start.of(problem, seed)
    if solver == "sgd" and (device := torch_device(run)):
        from penchant_models.factorization.solvers.twin import Twin
        from penchant_models.learning.torch_loop import TorchLearner, training

        with training(seed, device):
            twin = Twin(problem, problem.rows.take(start.order), start.unknowns, pulls, device)
            learn(
                TorchLearner(twin, held=start.held, rate=rate * _ADAM_PACE, device=device, run=run),
                epochs,
                run,
            )
        return twin.unknowns()
    from penchant_models.factorization.solvers.descent import Descent, LeastSquares
    from penchant_models.factorization.solvers.sides import all_cores

    with all_cores() as pool:
        learn((Descent if solver == "sgd" else LeastSquares)(problem, start, pulls, rate, pool), epochs, run)
    return start.unknowns
