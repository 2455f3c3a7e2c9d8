# Every default of underspeech. A config.yaml in your working folder is merged over this one, key by key,
# so it needs only what differs. Relative paths start at the working folder.
# Names of datasets, streams, sets and models hold letters, digits and `-`.

# What a run with no target builds: every dataset x model x set. Several such groups can be listed.
experiments:
  - {datasets: [demo], models: [mean, linear, linmult], sets: [demo]}

datasets:
  demo: {layout: demo, task: sentiment, targets: [sentiment], groups: [voice]}
  # Your own recordings (docs/recordings.md):
  # mine: {layout: table, path: data/mine/clips.csv, task: regression, targets: [warmth], groups: [sex]}

# A stream is an extractor with settings. Any stream also takes `modality`, and `datasets: {NAME: {...}}`
# for settings that hold for one dataset. `extractor: mine.py:MyExtractor` names one of your own.
streams:
  egemaps: {extractor: egemaps}
  wav2vec2: {extractor: speech, model: facebook/wav2vec2-base-960h, layer: 5}
  blendshapes: {extractor: blendshapes}
  frames: {extractor: frames, model: facebook/dinov2-small}
  face: {extractor: face}  # the speaker's box, for the streams that crop
  bert: {extractor: text, model: google-bert/bert-base-uncased}
  roberta: {extractor: text, model: FacebookAI/roberta-large}
  roberta15: {extractor: text, model: FacebookAI/roberta-large, layer: 15}

sets:
  lite: [egemaps, blendshapes, bert]
  strong: [egemaps, wav2vec2, blendshapes, roberta15]
  demo: [egemaps, wav2vec2, frames, bert]

# A model is an architecture with changes to its recipe; it also takes `datasets: {NAME: {...}}`.
models:
  mean: {architecture: mean}  # the training mean, or the commonest class
  linear: {architecture: linear}  # ridge or logistic regression on each stream's mean and deviation
  linmult: {architecture: linmult}

# Overrides every model's recipe, for example {epochs: 3, seeds: [0, 1]}.
train: {}

# fast: half precision where the hardware has it and the rows stay the same to a cosine of 0.999.
# exact: float32 and no batching across clips, so results repeat bit for bit on one machine.
precision: fast
device: auto  # or cpu, cuda, mps. On a cluster, anything but cpu asks for GPUs
ffmpeg: null  # an FFmpeg binary to use in place of the bundled one
weights: weights  # weights are looked for here before any download; $UNDERSPEECH_WEIGHTS overrides it

# A stream stops the run if all its clips fail, or more than this share and more than this count.
failures: {share: 0.05, count: 10}

limits:
  clip_minutes: 180
  megapixels: 40  # 8K video has 33
  transcript_characters: 250000
  table_megabytes: 500
  silent_seconds: 300  # an outside program that gives no output for this long is stopped

jobs:
  batch_minutes: 60  # estimated CPU time of one extraction job, at most
  save_seconds: 180  # how often such a job adds its finished clips to the store
  train_threads: 2

# ---------------------------------------------------------------------------------------------------------------------
# What each extractor does unless a stream says otherwise (docs/streams.md).
extractors:
  egemaps:
    sample_rate: 44100  # as Fodor et al. 2022; the values depend on it
  text:
    layer: last  # 0 is the embeddings; also `middle`, or a list of layers to put side by side
  speech:
    layer: middle
  blendshapes: &landmarker
    fps: 30
    max_side: 640  # larger pictures are scaled down to this many pixels
    max_faces: 4
  face: *landmarker
  frames:
    fps: 2
    track: null  # `face` encodes the speaker's face in place of the whole picture
    margin: 0.25  # around the face on each side, as a share of its size

# The commit at which each Hub model is read. A stream's own `revision` overrides it.
revisions:
  facebook/wav2vec2-base-960h: 22aad52d435eb6dbaf354bdad9b0da84ce7d6156
  facebook/dinov2-small: ed25f3a31f01632728cabb09d1542f84ab7b0056
  google-bert/bert-base-uncased: 86b5e0934494bd15c9632b12f734a8a67f723594
  FacebookAI/roberta-large: 722cf37b1afa9454edce342e7895e588b6ff1d59
  openai/whisper-small: 973afd24965f72e36ca33b3055d56a652f456b4d
  openai/whisper-base: e37978b90ca9030d5170a5c07aadb050351a65bb
  openai/whisper-tiny: 169d4a4341b33bc18d8881c4b69c2e104e1cc0af

# ---------------------------------------------------------------------------------------------------------------------
# The recipe that every model starts from. Later layers win: `architectures`, `models`, `train` (docs/models.md).
recipe:
  seeds: [0]  # a job each; a result is their mean

  # What the model is given. Whatever is cut is counted in the result.
  aligned: false  # read the word-pooled streams
  max_seconds: null  # null: the dataset's `max_seconds`, if it has one
  max_words: null  # for word-pooled streams
  max_rows: {}  # by modality, for the others: {text: 512}
  max_rate: null  # average neighbouring rows down to this many a second
  train_clips: null  # train on a fixed random subset of this size
  standardise: all  # or `measured`, which leaves embeddings as they are

  per_target: false  # a network for each target
  epochs: 40
  stop_after: 12  # epochs without a better validation result; null runs them all
  select: loss  # the best epoch has the lowest validation `loss`, or the best `score` (MAE or accuracy)
  batch_size: 16
  learning_rate: 0.001  # Adam
  betas: [0.9, 0.999]
  epsilon: 1.0e-8
  weight_decay: 0.0  # decoupled, as in AdamW
  clip_norm: 0.8
  schedule: plateau  # or `linear` decay to zero, or `constant`
  patience: 8  # plateau: epochs without a lower validation loss before the rate is divided by 10
  warmup: 0.0  # share of all steps over which the rate rises from zero
  loss: l1  # or mse, bell; classification always uses cross-entropy
  bell_scale: 1.0  # errors are multiplied by this in the bell loss
  label_smoothing: 0.0
  stream_dropout: 0.0  # chance that a training clip loses a whole stream
  average: 0.0  # above 0: keep a moving average of the weights, with this decay a step

# Each architecture's own settings, and its paper's recipe.
architectures:
  linmult:  # Fodor et al. 2022
    width: 32
    heads: 8
    layers: 5
    dropout: 0.2
    readout: mean  # or `last`, the last real step
    branches: null  # the streams or modalities that get a branch; null for all
    learning_rate: 0.002
    loss: bell
