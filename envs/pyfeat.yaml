# An environment for the `pyfeat` stream: `conda env create -f envs/pyfeat.yaml` in the checkout,
# then run underspeech from it. `pip install '.[pyfeat]'` does the same for an existing environment.
name: underspeech-pyfeat
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - ..[pyfeat]
