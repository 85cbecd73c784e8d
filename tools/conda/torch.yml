# PyTorch with libtorch: the oracle of the tests and the peer of the benchmarks.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pytorch-cpu=2.14
