# From a clone: conda env create -f environment.yml. mamba and micromamba read it too.
name: preflab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .
