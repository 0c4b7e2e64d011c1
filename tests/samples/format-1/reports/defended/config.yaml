# lightning.pytorch==2.6.6
seed_everything: 0
trainer:
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: 32-true
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: null
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 10
  enable_checkpointing: null
  enable_progress_bar: false
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: false
  use_distributed_sampler: false
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  victims:
  - victim.pt2
  - spec: tests.toys.Tint
    classes: null
    size: 6
    mean: null
    std: null
    source: null
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: mim
      transform: null
      objective:
        class_path: blindside.objectives.CrossEntropy
        init_args:
          margin: false
      smoothing: null
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args:
          decay: 1.0
          normalize: true
      steps: 10
      step_size: 0.1
      random_start: false
      white_box: false
      chunk: 32
  generator: null
  surrogate: tests.toys.Tint
  eps: 6/255
  targets: null
  labels: dataset
  defenses:
  - class_path: blindside.defenses.Jpeg
    init_args:
      quality: 75
  - class_path: blindside.defenses.Median
    init_args:
      size: 3
  normalization: own
  min_clean_accuracy: null
  allow_overlap: false
  method: null
data:
  dataset: folder
  root: images
  image_size: 8
  batch_size: 8
  workers: 0
  train_split: train
  val_split: val
  test_split: test
  augment: true
  min_crop_area: 0.08
  flip: true
  framing: null
  fraction: 1.0
  val_limit: 512
  test_limit: null
  split_scheme: auto
  split_seed: 0
  download: false
  split_file: null
run_dir: reports/defended
import: []
checkpoint_minutes: 5.0
