"""The `generated` suite: random kernels, whose answers Python computes."""
