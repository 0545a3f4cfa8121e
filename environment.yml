# The tested versions of what pip cannot supply, and of the libraries that come with it.
# ./run chooses between CPU and CUDA builds. Everything else is in pyproject.toml.
name: owod-concepts
channels:
  - conda-forge
dependencies:
  - python 3.12.*
  - detectron2 ==0.6
  - pytorch ==2.10.0
  - torchvision ==0.25.0
  - filelock ==4.2.0
  - fvcore ==0.1.5.post20221221
  - iopath ==0.1.9
  - jinja2 ==3.1.6
  - numpy ==2.5.4
  - omegaconf ==2.3.1
  - pip ==26.2.1
  - pycocotools ==2.0.11
  - pyyaml ==6.0.3
  - tensorboard ==2.20.0
  - tqdm ==4.70.1
