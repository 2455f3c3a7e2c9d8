# Every default of underspeech. A config.yaml in your working folder is merged over this one, key by key,
# so it needs only what differs. Relative paths start at the working folder.
# Names of datasets, streams, sets and models hold letters, digits and `-`.

# What a run with no target builds: every dataset x model x set. Several such groups can be listed.
# `report: true` and `behaviour: true` add each dataset's report and behaviour tables; models and sets are then optional.
experiments:
  - {datasets: [demo], models: [mean, linear, linmult], sets: [demo]}

datasets:
  demo: {layout: demo, task: sentiment, targets: [sentiment], groups: [voice]}
  # The benchmarks as downloaded (docs/benchmarks.md).
  fi: {layout: fi, path: data/fi}
  mosi: {layout: mosi, path: data/mosi}
  mosei: {layout: mosei, path: data/mosei}
  mosei-emotions: {layout: mosei, path: data/mosei, task: multilabel}  # copies the features that mosei has
  iemocap: {layout: iemocap, path: data/iemocap}
  # Your own recordings (docs/recordings.md):
  # interviews: {layout: recordings, path: data/interviews, speakers: 2}  # uncut (docs/conversations.md)
  # mine: {layout: table, path: data/mine/clips.csv, task: regression, targets: [warmth], groups: [sex]}

# A stream is an extractor with settings. Any stream also takes `modality`, and `datasets: {NAME: {...}}`
# for settings that hold for one dataset. `extractor: mine.py:MyExtractor` names one of your own.
streams:
  egemaps: {extractor: egemaps}
  wav2vec2: {extractor: speech, model: facebook/wav2vec2-base-960h, layer: 5}
  whisper4: {extractor: speech, model: openai/whisper-small, layer: 4, unpadded: true}
  wav2vec: {extractor: wav2vec}
  voices: {extractor: voices}  # who speaks when in an uncut recording (docs/voices.md)
  openface: {extractor: openface}
  pyfeat: {extractor: pyfeat}
  blendshapes: {extractor: blendshapes}
  fabnet: {extractor: fabnet}
  frames: {extractor: frames, model: facebook/dinov2-small}
  face-frames: {extractor: frames, model: facebook/dinov2-small, track: face}
  face: {extractor: face}  # the speaker's box, for the streams that crop
  people: {extractor: people}  # everyone in an uncut recording, for matching faces to voices
  bert:
    extractor: text
    model: google-bert/bert-base-uncased
    # In its place for a dataset that is not in English, unless you name a `model` yourself (docs/streams.md).
    multilingual: &multilingual {model: FacebookAI/xlm-roberta-base, layer: 7}
  roberta: {extractor: text, model: FacebookAI/roberta-large, multilingual: *multilingual}
  roberta15-18: &roberta15-18
    {extractor: text, model: FacebookAI/roberta-large, layer: [15, 18], multilingual: {<<: *multilingual, layer: [7, 9]}}
  roberta-context: {<<: *roberta15-18, context: 2}  # read after the two clips before it
  roberta15: {extractor: text, model: FacebookAI/roberta-large, layer: 15, multilingual: *multilingual}
  glove: {extractor: glove}
  words: {extractor: words, model: facebook/wav2vec2-base-960h}
  transcript: {extractor: whisper, model: openai/whisper-small}  # used where a table has no text column
  dialogue: {extractor: dialogue, model: openai/whisper-small}  # the words of an uncut recording, with times and voices
  # Measures of behaviour, a row a clip (docs/behaviour.md).
  functionals: {extractor: functionals}
  fluency: {extractor: fluency}
  expression: {extractor: expression}
  turns: {extractor: turns}
  # The features inside a dataset of `layout: pickle`. Other imports are in docs/import-export.md.
  pickle-text: {extractor: pickle, field: text}
  pickle-audio: {extractor: pickle, field: audio}
  pickle-vision: {extractor: pickle, field: vision}

sets:
  oob: [egemaps, openface, bert]
  wfr: [wav2vec, fabnet, roberta]
  oowfr: [egemaps, openface, wav2vec, fabnet, roberta]
  gco: [glove, egemaps, openface]
  lite: [egemaps, blendshapes, bert]
  strong: [egemaps, wav2vec2, blendshapes, roberta15]
  context: [roberta15-18, roberta-context]
  faces-voices: [whisper4, wav2vec2, blendshapes, face-frames]
  behaviour: [functionals, fluency, expression]
  pickle: [pickle-text, pickle-audio, pickle-vision]
  demo: [egemaps, wav2vec2, frames, bert]

# A model is an architecture with changes to its recipe; it also takes `datasets: {NAME: {...}}`.
models:
  mean: {architecture: mean}  # the training mean, or the commonest class
  linear: {architecture: linear}  # ridge or logistic regression on each stream's mean and deviation
  pool: {architecture: pool}
  finetune: {architecture: finetune}  # `pool` on top of a text encoder's next layers, which it trains
  linmult: {architecture: linmult}
  mult: {architecture: mult}
  sseft: {architecture: sseft}
  late: {architecture: late}
  roundrobin: {architecture: roundrobin}
  hybrid: {architecture: hybrid}
  # The models that the papers compare against, and that reviewers ask for (docs/comparison-models.md).
  tfn: {architecture: tfn}
  lmf: {architecture: lmf}
  mfn: {architecture: mfn}
  marn: {architecture: marn}
  raven: {architecture: raven}
  mctn: {architecture: mctn}
  iccn: {architecture: iccn}
  fmt: {architecture: fmt}
  bbfn: {architecture: bbfn}
  misa: {architecture: misa}
  selfmm: {architecture: selfmm}
  mmim: {architecture: mmim}
  almt: {architecture: almt}
  crnet: {architecture: crnet}
  # The papers' other experiments.
  linmult-tw: {architecture: linmult, per_target: true}
  linmult-text: {architecture: linmult, branches: [text]}
  linmult-audio: {architecture: linmult, branches: [audio]}
  linmult-video: {architecture: linmult, branches: [video]}
  mult-text: {architecture: mult, branches: [text]}
  mult-audio: {architecture: mult, branches: [audio]}
  mult-video: {architecture: mult, branches: [video]}
  mult-aligned: &mult-aligned  # MulT as Tsai et al. 2019 published it, which Sourav and Ouyang rerun
    architecture: mult
    aligned: true
    datasets:
      fi: &fifty-words {max_words: 50}
      iemocap: *fifty-words
      mosi: *fifty-words
      mosei: *fifty-words
      mosei-emotions: *fifty-words
    width: 30
    heads: 5
    dropout: 0.1
    batch_size: 24
    learning_rate: 0.001
    patience: 20
    loss: l1
  mult-aligned-small: {<<: *mult-aligned, train_clips: 1284}  # as many training clips as MOSI has
  fmt-small: {architecture: fmt, train_clips: 1284}
  late-small: {architecture: late, train_clips: 1284}
  roundrobin-small: {architecture: roundrobin, train_clips: 1284}
  hybrid-small: {architecture: hybrid, train_clips: 1284}
  roundrobin-reversed: {architecture: roundrobin, reverse: true}
  hybrid-early-ta: {architecture: hybrid, early: [text, audio]}
  hybrid-early-tv: {architecture: hybrid, early: [text, video]}
  hybrid-early-va: {architecture: hybrid, early: [video, audio]}
  hybrid-late-ta: {architecture: hybrid, late: [text, audio]}
  hybrid-late-tv: {architecture: hybrid, late: [text, video]}
  hybrid-late-va: {architecture: hybrid, late: [video, audio]}

# Overrides every model's recipe, for example {epochs: 3, seeds: [0, 1]}.
train: {}

# Searches over a model's settings, on validation data only: results/DATASET/searches/NAME_SET.yaml.
# A list gives choices; {low, high, log} gives a range.
searches:
  pool-tuned:
    model: pool
    trials: 20
    space:
      learning_rate: {low: 0.0002, high: 0.005, log: true}
      width: [64, 128, 256]
      dropout: {low: 0.0, high: 0.5}
      input_dropout: {low: 0.0, high: 0.5}

report:
  transcripts: false  # reports get passed on, so they quote no one unless you ask
  explain: true  # measure importance and robustness for the model that is best on validation

# Importance and robustness: results/DATASET/MODEL_SET/importance.csv and robustness.csv (docs/evaluation.md).
explain:
  clips: 500  # of a larger test, a fixed sample of this many is used
  repeats: null  # times that each clip is changed; null takes up to 20, as the model's cost allows
  columns: 300  # a network's wider streams are swapped whole and by family, but not column by column
  families: {}  # your own, before the built-in ones: {smiling: [AU06*, AU12*], pauses: [pause_*]}

audio:
  sample_rate: 16000  # of the mono WAVs that features/DATASET/audio.json lists

# Yours, for your own rules (docs/workflow.md). It is never checked.
user: {}

# fast: half precision where the hardware has it, in the layers that are measured to tolerate it (docs/streams.md).
# exact: float32 and no batching across clips, so results repeat bit for bit on one machine.
precision: fast
device: auto  # or cpu, cuda, mps. On a cluster, anything but cpu asks for GPUs
tensorboard: false  # true: networks write their learning curves to logs/tensorboard as they train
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
  max_minutes: 1440  # no cluster job asks for more time; one that runs out carries on in its next attempt
  feed_threads: 4  # decode and crop ahead of a GPU, in the rules fabnet, frames, wav2vec and speech
  train_threads: 1  # more help on cores that are yours alone; on shared ones they wait for each other, at great cost

# ---------------------------------------------------------------------------------------------------------------------
# What each layout does unless a dataset says otherwise. Any dataset also takes `max_seconds`, `timings`,
# `language`, `encoding`, `folds` and `split_seed`; a table also takes `missing`, `labels` and `unit` (docs/recordings.md).
layouts:
  fi: {max_seconds: 15}  # training reads this much of each clip, as Fodor et al. 2022 do
  mosi: {max_seconds: 10}
  mosei: {max_seconds: 10}
  iemocap:
    excited: drop  # or `happy`, for the merged protocol
    valid_session: 2
    test_session: 1  # `folds: session` tests on each in turn

# What each extractor does unless a stream says otherwise (docs/streams.md).
extractors:
  egemaps:
    sample_rate: 44100  # as Fodor et al. 2022; the values depend on it
  functionals:
    sample_rate: 16000
  expression:
    stream: blendshapes
  text:
    layer: last  # 0 is the embeddings; also `middle`, or a list of layers to put side by side
    plain_punctuation: true  # curled quotes and dashes are read as the plain ones that were typed
  speech:
    layer: middle
  blendshapes: &landmarker
    fps: 30
    max_side: 640  # larger pictures are scaled down to this many pixels
    max_faces: 4
  face: *landmarker
  people:
    fps: 5
    long_fps: 2  # for recordings of more than five minutes
    max_side: 1280
    max_faces: 12
  frames:
    fps: 2
    track: null  # `face` encodes the speaker's face in place of the whole picture
    margin: 0.25  # around the face on each side, as a share of its size
  fabnet:
    fps: 30
    track: face
    margin: 0.25
  pyfeat:
    fps: 30
    max_side: 640
    track: face  # picks the speaker where several faces are in view; null leaves that to the tool
  openface:
    fps: 30
    max_side: 1280
    track: face
    engine: auto  # local, apptainer or docker; auto takes the first of these that is there
    program: null  # FeatureExtraction's path, on this machine or inside `image`; null looks on the PATH
    image: null  # a .sif file or docker://NAME; null is the one in envs/openface.yaml
    tracker: auto  # ceclm or clnf; auto is ceclm unless a local build lacks its files
    static: false  # true: do not subtract each clip's median face
    min_confidence: 0.75
    gaze: false
    pose: false
    landmarks: false
  glove:
    file: glove.840B.300d  # as .zip or .txt; any other name must be in the weights folder
  whisper: &whisper
    language: null  # for clips without a `language` of their own; null detects it
  dialogue: *whisper
  turns:
    longest_seconds: 20  # a longer turn is cut at its pauses
    margin_seconds: 0.1  # of silence on each side of a turn, so that no faint sound of its first or last word is lost
  pickle:
    path: null  # null is the dataset's own
    rate: null  # rows a second, if you know it; rows without times cannot be cut by seconds or pooled to words
  npy:
    rate: null
  openface-csv:
    min_confidence: 0.75
    gaze: false
    pose: false
    landmarks: false
  table:
    columns: null  # null takes all but the clip table's own: id, split, targets, groups and so on

# The commit at which each Hub model is read. A stream's own `revision` overrides it.
revisions:
  facebook/wav2vec2-base-960h: 22aad52d435eb6dbaf354bdad9b0da84ce7d6156
  facebook/dinov2-small: ed25f3a31f01632728cabb09d1542f84ab7b0056
  google-bert/bert-base-uncased: 86b5e0934494bd15c9632b12f734a8a67f723594
  FacebookAI/roberta-large: 722cf37b1afa9454edce342e7895e588b6ff1d59
  FacebookAI/xlm-roberta-base: e73636d4f797dec63c3081bb6ed5c7b0bb3f2089
  openai/whisper-small: 973afd24965f72e36ca33b3055d56a652f456b4d
  openai/whisper-base: e37978b90ca9030d5170a5c07aadb050351a65bb
  openai/whisper-tiny: 169d4a4341b33bc18d8881c4b69c2e104e1cc0af

# ---------------------------------------------------------------------------------------------------------------------
# The recipe that every model starts from. Later layers win: `architectures`, `models`, `train` (docs/models.md).
recipe:
  seeds: [0]  # a run each; a result is their mean

  # What the model is given. Only the benchmarks are cut by default; whatever is cut is counted and printed.
  aligned: false  # read the word-pooled streams
  max_seconds: null  # null: the dataset's `max_seconds`, if it has one
  max_words: null  # for word-pooled streams
  max_rows: {}  # by modality, for the others: {text: 512}
  max_rate: null  # average neighbouring rows down to this many a second
  train_clips: null  # train on a fixed random subset of this size
  standardise: all  # or `measured`, which leaves embeddings as they are; or `speaker`, by each person's own rows
  class_weights: null  # or `balanced`, or by class: {fear: 5}. For multilabel, by target: what a yes counts beside a no
  refit: true  # under `folds`: once the epoch or penalty is chosen, train again with the validation clips too

  per_target: false  # a network for each target
  epochs: 40  # this, `stop_after` and `average` may be `auto`, which follows the number of training clips
  stop_after: 12  # epochs without a better validation result; null runs them all
  select: loss  # the best epoch has the best validation `loss`, `score` (the task's main metric), or any metric: uar
  batch_size: 16
  learning_rate: 0.001  # Adam
  betas: [0.9, 0.999]
  epsilon: 1.0e-8
  weight_decay: 0.0  # decoupled, as in AdamW
  clip_norm: 0.8
  schedule: plateau  # or `linear` or `cosine` decay to zero, or `constant`
  patience: 8  # plateau: epochs without a lower validation loss before the rate is divided by 10
  warmup: 0.0  # share of all steps over which the rate rises from zero
  loss: l1  # or mse, bell; classification and multilabel use cross-entropy. For any task: mine.py:my_loss
  bell_scale: 1.0  # errors are multiplied by this in the bell loss; under `task: regression` they are in deviations
  label_smoothing: 0.0
  stream_dropout: 0.0  # chance that a training clip loses a whole stream
  average: 0.0  # above 0: keep a moving average of the weights, with this decay a step
  blend: false  # mix in `linear`'s outputs, by the share that is best on the validation clips
  tail: 0  # train so many of each text stream's encoder layers, from above the stored one
  tail_learning_rate: 0.00002
  start_from: null  # a trained model whose weights to begin with, such as results/mosei/pool_context.json

# Each architecture's own settings, and its paper's recipe.
architectures:
  linmult: &fodor  # Fodor et al. 2022
    width: 32
    heads: 8
    layers: 5
    dropout: 0.2
    readout: mean  # or `last`, the last real step
    kernels: {blendshapes: 7}  # steps under the convolution at the input, by stream or else by modality; otherwise 1
    branches: null  # the streams or modalities that get a branch; null for all
    learning_rate: 0.002
    loss: bell
    # Ours. Cross-entropy on validation clips rises with overconfidence while accuracy is still improving.
    epochs: 60
    select: score
    label_smoothing: 0.1
    datasets:
      # 40 clips make too few steps to settle at the full rate, or without an average.
      demo: {epochs: 20, batch_size: 8, learning_rate: 0.0005, average: 0.9}
  mult: *fodor
  sseft:  # Siriwardhana et al. 2020, with the rate and schedule of Fodor et al. 2022
    heads: 4
    layers: 2
    fusion_layers: 2
    inner_width: 1024
    dropout: 0.1
    attention_dropout: 0.1
    standardise: measured
    epochs: 32
    batch_size: 8
    learning_rate: 0.0003
    betas: [0.9, 0.98]
    epsilon: 1.0e-6
    weight_decay: 0.1
    clip_norm: null
    schedule: linear
    warmup: 0.06
    datasets:
      fi: {max_rows: {text: 512, audio: 1500, video: 450}}
      iemocap: &sseft-cuts {max_rows: {text: 512, audio: 935, video: 300}}
      mosi: *sseft-cuts
      mosei: *sseft-cuts
      mosei-emotions: *sseft-cuts
  late:  # Sourav and Ouyang 2021
    <<: &sourav
      aligned: true
      width: 40
      heads: 5
      layers: 8
      dropout: 0.15
      epochs: 30
      batch_size: 32
      learning_rate: 0.01
      datasets:
        fi: {max_words: 50}
        iemocap: {max_words: 50, learning_rate: 0.02}
        mosi: {max_words: 50, epochs: 100, batch_size: 128}
        mosei: &sourav-mosei {max_words: 50, epochs: 40, batch_size: 40}
        mosei-emotions: *sourav-mosei
    readout: mean
  roundrobin:
    <<: *sourav
    readout: mean
    reverse: false
  hybrid:
    <<: *sourav
    early: null  # the streams or modalities in each half; null for all
    late: null
  pool: &pool  # our own; its settings were chosen on validation data (docs/results.md)
    width: 256
    heads: 8
    dropout: 0.0
    input_dropout: 0.1
    max_rate: 12.5
    epochs: auto
    stop_after: auto
    batch_size: 32
    weight_decay: 0.01
    schedule: constant
    label_smoothing: 0.1
    stream_dropout: 0.4
    average: auto
    blend: true
  finetune:
    <<: *pool
    tail: 3
    tail_learning_rate: 0.00006
    learning_rate: 0.0005
    warmup: 0.1
    epochs: 6
    stop_after: 2
    blend: false

  # The comparison models, with their settings for MOSI. docs/comparison-models.md says which are not the authors'.
  # Where a model has `widths`, a stream takes its modality's, and the anchor takes text's.
  tfn:  # Zadeh et al. 2017
    <<: &unaligned
      anchor: null  # the stream or modality in text's part; null takes text, or else an encoder's embeddings
      max_rate: 20
      schedule: constant
      clip_norm: null
      epochs: 100
      stop_after: 8
    recurrent_width: 128  # of the text's LSTM
    widths: {text: 64, audio: 32, video: 32}
    head_width: 160
    dropout: 0.2
    batch_size: 128
    stop_after: 5
  lmf:  # Liu et al. 2018
    <<: *unaligned
    recurrent_width: 128
    widths: {text: 64, audio: 16, video: 128}
    rank: 3
    dropout: 0.3
    batch_size: 64
    weight_decay: 0.005
  mfn:  # Zadeh et al. 2018
    <<: &by-word
      <<: *unaligned
      aligned: true
      max_rate: null
      datasets:
        fi: *fifty-words
        iemocap: *fifty-words
        mosi: *fifty-words
        mosei: *fifty-words
        mosei-emotions: *fifty-words
    widths: {text: 256, audio: 32, video: 256}  # of the LSTMs
    memory_width: 400
    inner_width: 64  # of the networks for attention, the proposal and the gates
    head_width: 128
    dropout: 0.2
    batch_size: 128
    learning_rate: 0.002
  marn:  # Zadeh et al. 2018
    <<: *by-word
    widths: {text: 128, audio: 32, video: 32}
    attentions: 4
    memory_width: 64  # of the code that all the LSTMs read
    inner_width: 64
    head_width: 64
    dropout: 0.2
    batch_size: 32
  raven:  # Wang et al. 2019
    <<: *by-word
    aligned: false  # only the anchor is pooled to words
    word_frames: 20  # rows of each other stream under a word; more are averaged down to these
    width: 150  # of the frames' projections and LSTMs
    recurrent_width: 300  # of the words' LSTM
    shift: 0.2  # beta: the most that a word moves, as a share of its norm
    dropout: 0.2
    batch_size: 20
    loss: mse
  mctn:  # Pham et al. 2019
    <<: *by-word
    width: 32
    translation_weight: 0.1
    cycle_weight: 0.1
    dropout: 0.0
    batch_size: 32
    learning_rate: 0.0001
  iccn:  # Sun et al. 2020
    <<: *unaligned
    width: 32  # of each side of an outer product
    channels: 8  # of the convolutions over it
    components: 10  # of each view that is correlated
    head_width: 128
    ridge: 0.001
    correlation_weight: 0.1
    dropout: 0.2
    batch_size: 128
  fmt:  # Zadeh et al. 2019
    <<: *by-word
    widths: {text: 300, audio: 20, video: 40}
    layers: 8
    units: 6  # factorised attentions in a layer
    inner_width: 512
    recurrent_width: 1024
    dropout: 0.1
    epochs: 1000
    stop_after: 20
    batch_size: 20
    loss: mse
  bbfn:  # Han et al. 2021
    <<: *by-word
    width: 40
    heads: 5
    layers: 5
    dropout: 0.1
    input_dropout: 0.25  # of the anchor
    separation_weight: 0.1
    epochs: 40
    batch_size: 24
    learning_rate: 0.0005
    clip_norm: 0.8
    loss: mse
  misa:  # Hazarika et al. 2020
    <<: *unaligned
    width: 128
    heads: 2
    recurrent_width: 128  # at most; a narrower stream's LSTMs have its own width
    inner_width: 2048
    dropout: 0.5
    similarity_weight: 1.0
    difference_weight: 0.3
    reconstruction_weight: 1.0
    stop_after: 6
    batch_size: 128
    learning_rate: 0.0001
    clip_norm: 1.0
    loss: mse
  selfmm:  # Yu et al. 2021
    <<: *unaligned
    widths: {text: 64, audio: 16, video: 32}  # of each stream's head and summary; an LSTM is twice as wide
    head_width: 128
    dropout: 0.1
    batch_size: 32
    weight_decay: 0.001
  mmim:  # Han et al. 2021
    <<: *unaligned
    recurrent_width: 16
    width: 128
    dropout: 0.1
    contrast_weight: 0.1
    information_weight: 0.1
    epochs: 40
    stop_after: 10
    batch_size: 32
    weight_decay: 0.0001
    clip_norm: 1.0
  almt:  # Zhang et al. 2023
    <<: *unaligned
    width: 128
    heads: 8
    attention_width: 64  # of each head; a quarter of it in the hyper-modality's layers
    tokens: 8
    layers: 3  # of the hyper-modality, each guided by one scale of the anchor
    fusion_layers: 2
    inner_width: 128
    dropout: 0.0
    epochs: 200
    stop_after: 32
    batch_size: 64
    learning_rate: 0.0001
    weight_decay: 0.0001
    schedule: cosine
    warmup: 0.1
    loss: mse
  crnet:  # Li et al. 2020, for First Impressions
    width: 512
    head_width: 128
    edges: null  # between the bins, in the labels' unit; null takes each target's quartiles in training
    classify_first: 0.1  # share of the epochs in which only the bins train the features
    dropout: 0.0
    max_rate: 20
    epochs: 100
    stop_after: null
    batch_size: 24
    learning_rate: 0.002
    weight_decay: 0.005
    schedule: constant
    clip_norm: null
    loss: bell
    datasets:
      fi: {edges: [0.5, 0.6, 0.7]}
