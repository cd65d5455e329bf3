"""The kernels' models, a file for each topic. `opspec.sim.modelling` has what they are written with."""
