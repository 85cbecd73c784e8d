# Native packages for the conda route of tools/setup. Python libraries come from pyproject.toml,
# and PyTorch (tools/conda/torch.yml) joins only when a command needs it.
name: opsmith
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pip
  - pkg-config
  - libhwy>=1.0.3
  - openblas=*=*openmp*
  - dlpack
  - gtest
  - gmock
  - benchmark
  # For examples/resnet. pkg-config finds libpng only with zlib.
  - libjpeg-turbo
  - libpng
  - nlohmann_json
  - zlib
  # PyTorch brings conda's copies of these, which would be written over pip's.
  - jinja2>=3.1,<3.2
  - numpy
