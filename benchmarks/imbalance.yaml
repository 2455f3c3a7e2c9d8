# The runs behind "Rare classes" in docs/results.md. benchmarks/imbalance.py writes meld.csv.
datasets:
  meld: {layout: table, path: meld.csv, task: classification, targets: [emotion]}
models:
  pool-balanced: {architecture: pool, class_weights: balanced}
train: {epochs: 18, stop_after: 5, average: 0.99, blend: false}
experiments:
  - {datasets: [meld], models: [pool, pool-balanced], sets: [bert]}
