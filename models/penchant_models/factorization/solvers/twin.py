"""The formula and its loss in torch: what a GPU trains, and what the tests hold the kernels to."""

import torch
from torch.nn.functional import embedding_bag

from penchant_models.data import Array
from penchant_models.factorization.solvers import penalties
from penchant_models.factorization.solvers.penalties import Pulls
from penchant_models.factorization.solvers.problem import Features, Problem, Rows, Unknowns
from penchant_models.learning.torch_loop import Objective


class Twin(Objective):
    def __init__(self, problem: Problem, rows: Rows, unknowns: Unknowns, pulls: Pulls, device: str) -> None:
        super().__init__()
        self.rows = self.cases = len(rows.user)

        def tensor(array: Array) -> torch.Tensor:
            return torch.tensor(array, device=device)

        def bags(features: Features) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
            matrix = features.matrix.tocsr()
            return tensor(matrix.indices), tensor(matrix.indptr[:-1]), tensor(matrix.data)

        self._unknowns = torch.nn.ParameterDict(
            {name: tensor(array) for name, array in unknowns._asdict().items()}
        )
        self._rows = {name: tensor(column) for name, column in rows._asdict().items() if len(column)}
        self._pulls = {name: tensor(pull) for name, pull in pulls._asdict().items()}
        features = {"user": problem.user_features, "item": problem.item_features}
        self._features = {side: bags(matrix) for side, matrix in features.items()}
        self._on_sums = {side: tensor(penalties.on_sums(matrix)) for side, matrix in features.items()}
        self._shares = tensor(penalties.column_shares(problem.terms.factors))
        self._biases = problem.terms.biases

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        w, row = self._unknowns, {name: column[rows] for name, column in self._rows.items()}
        user, item = self._at("user", row["user"]), self._at("item", row["item"])
        phi, bias, echo = 1.0, item[:, -1], 0.0
        if "deviation" in row:
            user = user + row["deviation"][:, None] * self._at("drift", row["user"])
            bias = bias + self._at("bins", row["bin"]) + self._at("days", row["day"])
        if "lags" in row:
            phi = row["lags"][:, :-1] @ w["lags"] + row["lags"][:, -1:]
        if "echoes" in row:
            echo = row["echoes"] @ w["echoes"]
        predicted: torch.Tensor = (user[:, :-1] * item[:, :-1] * phi).sum(1) + echo
        return predicted + bias + user[:, -1] if self._biases else predicted

    def loss(self, rows: torch.Tensor) -> torch.Tensor:
        w, pulls = self._unknowns, self._pulls
        row = {name: column[rows] for name, column in self._rows.items()}
        each = row["weight"] * (row["target"] - self.forward(rows)) ** 2
        shared = pulls["lag"] * len(rows) * ((w["lags"] - pulls["neutral_lag"]) ** 2).sum()
        for side in ("user", "item"):
            own, sums = row[side], w[f"{side}_sums"]
            off_centre = w[side]
            if len(sums):
                features, starts, weights = self._features[side]
                centres = embedding_bag(features, sums, starts, mode="sum", per_sample_weights=weights)
                off_centre = off_centre - centres
            each = each + (pulls[side] * (off_centre**2 @ self._shares)).index_select(0, own)
            shared = shared + self._on_sums[side] @ sums**2 @ self._shares * len(rows) / len(
                self._rows["user"]
            )
        if "deviation" in row:
            drift = self._at("drift", row["user"]) ** 2 @ self._shares
            each = each + pulls["drift"] * pulls["user"][row["user"]] * drift
            for table, cell in (("bins", row["bin"]), ("days", row["day"])):
                each = each + pulls[table][cell] * self._at(table, cell) ** 2
        total: torch.Tensor = (each.sum() + shared) / 2
        return total

    def _at(self, table: str, places: torch.Tensor) -> torch.Tensor:
        """With plain indexing, a GPU sums the gradients of a popular item one after another."""
        found: torch.Tensor = self._unknowns[table].index_select(0, places)
        return found

    def error(self, rows: torch.Tensor) -> torch.Tensor:
        return (self._rows["target"][rows] - self.forward(rows)).square().mean().sqrt()

    def unknowns(self) -> Unknowns:
        return Unknowns(**{name: tensor.detach().cpu().numpy() for name, tensor in self._unknowns.items()})
