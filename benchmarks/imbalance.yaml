# The runs behind "Rare classes" in docs/results.md. benchmarks/imbalance.py writes meld.csv.
datasets:
  meld: {layout: table, path: meld.csv, task: classification, targets: [emotion]}
models:
  pool-balanced: {architecture: pool, class_weights: balanced}
experiments:
  - {datasets: [meld], models: [pool, pool-balanced], sets: [bert]}
