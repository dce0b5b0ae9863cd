"""What follows from a system: transitions, simulations, kernels, and the choice of time."""
