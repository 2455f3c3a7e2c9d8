# fairseq, which does not import on Python 3.11. Only `make check-fairseq` uses it, as the reference for `wav2vec`.
name: underspeech-fairseq
channels: [conda-forge]
dependencies:
  - python=3.10
  - fairseq
  - pytorch=*=cpu*
