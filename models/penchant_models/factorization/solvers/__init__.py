"""Ways to fit the one formula that `mf`, `temporal`, `tfes` and `bayesian` share."""
