# The runs behind docs/results.md. `data` holds mosi, mosei and fi as downloaded (their labels and transcripts are
# enough); grid, javanese and emodb, each a clip table with its recordings; and ravdess, a clip table with its audio,
# and mean_aus.csv, each clip's mean OpenFace values.
datasets:
  grid: &grid {layout: table, path: data/grid/clips.csv, task: classification, targets: [command]}
  grid-colour: {<<: *grid, targets: [colour]}
  ravdess: &ravdess {layout: table, path: data/ravdess/clips.csv, task: classification, targets: [emotion], groups: [sex]}
  ravdess-folds: {<<: *ravdess, folds: 6}
  javanese: {layout: table, path: data/javanese/clips.csv, task: classification, targets: [emotion], folds: 5}
  emodb: {layout: table, path: data/emodb/clips.csv, task: classification, targets: [emotion], folds: 5}
streams:
  aus: {extractor: table, path: data/ravdess/mean_aus.csv, modality: video}
recipe:
  seeds: [0, 1, 2, 3, 4]

models:
  pool-by-speaker: {architecture: pool, standardise: speaker}
  linear-by-speaker: {architecture: linear, standardise: speaker}
  pool-from-mosei: {architecture: pool, start_from: results/mosei/pool_context.json}
  # The papers' recipes, shortened so that five seeds run on a small CPU.
  linmult: &mult
    datasets:
      mosi: {epochs: 12, stop_after: 4, patience: 2}
      ravdess: {epochs: 10, stop_after: 4, patience: 2, max_rate: 6.25, batch_size: 32, select: score}
  mult: *mult
  sseft:
    datasets:
      ravdess: {epochs: 6, max_rate: 3.125, batch_size: 16, layers: 1, fusion_layers: 1, standardise: all, select: score}
  late: &lightweight
    datasets:
      ravdess: {epochs: 14, stop_after: 5, patience: 3, select: score}
  roundrobin: *lightweight
  hybrid: *lightweight
  # The comparison models share one short recipe, and run with one seed.
  tfn: &compared
    datasets:
      ravdess: &short
        {seeds: [0], epochs: 14, stop_after: 5, batch_size: 32, learning_rate: 0.001, max_rate: 6.25, select: score}
  lmf: *compared
  mfn: *compared
  marn: *compared
  raven: *compared
  mctn: *compared
  iccn: *compared
  bbfn: *compared
  misa: *compared
  selfmm: *compared
  mmim: *compared
  almt: *compared
  crnet: *compared
  fmt:
    datasets:
      ravdess: {<<: *short, layers: 2, units: 1, recurrent_width: 256}

experiments:
  - {datasets: [javanese], models: [pool, linear, pool-by-speaker, linear-by-speaker], sets: [faces-voices]}
  - {datasets: [javanese], models: [pool], sets: [whisper4, wav2vec2, blendshapes, face-frames]}
  - {datasets: [ravdess-folds], models: [pool, linear], sets: [whisper4+wav2vec2+aus]}
  - {datasets: [emodb], models: [pool, linear], sets: [whisper4+wav2vec2]}
  - {datasets: [mosi], models: [pool, linear, finetune, pool-from-mosei], sets: [context]}
  - {datasets: [mosei], models: [pool, linear], sets: [context]}
  - {datasets: [mosi, mosei], models: [pool], sets: [roberta15-18]}
  - {datasets: [mosi], models: [linmult, mult], sets: [bert]}
  - {datasets: [fi], models: [pool], sets: [roberta15]}
  - {datasets: [ravdess], models: [pool], sets: [egemaps+wav2vec2+aus, egemaps, wav2vec2, aus]}
  - {datasets: [ravdess], models: [linmult, mult, sseft, late, roundrobin, hybrid], sets: [wav2vec2+aus]}
  - datasets: [ravdess]
    models: [tfn, lmf, mfn, marn, raven, mctn, iccn, fmt, bbfn, misa, selfmm, mmim, almt, crnet]
    sets: [egemaps+wav2vec2+aus]
  - {datasets: [grid, grid-colour], models: [linmult, pool, linear], sets: [blendshapes]}
