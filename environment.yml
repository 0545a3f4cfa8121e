# What pip cannot supply. Everything else is listed in pyproject.toml.
name: owod-concepts
channels:
  - conda-forge
dependencies:
  - python 3.12.*
  - detectron2 0.6.*
  - pytorch 2.10.*
  - torchvision
  - pip
