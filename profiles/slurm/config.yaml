# `underspeech run --profile slurm TARGET`; see docs/clusters.md.
executor: slurm
jobs: 100
# Each retry asks for more memory and time, and carries on from what the last attempt saved.
retries: 2
keep-going: true
latency-wait: 60
# Indexing, scoring and reports run beside the main process.
local-cores: 2
