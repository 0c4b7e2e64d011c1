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
  max_epochs: 3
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
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.UNet
      init_args:
        width: 2
        depth: 1
        gain: 1.0
    surrogate: classifier.safetensors
    eps: 16/255
    targets: null
    labels: dataset
    objective:
      class_path: blindside.objectives.CrossEntropy
      init_args:
        margin: true
    views: null
    text_encoder: clip:ViT-B-16
    optimizer:
      class_path: torch.optim.AdamW
      init_args:
        lr: 0.0001
        betas:
        - 0.9
        - 0.999
        eps: 1.0e-08
        weight_decay: 0.01
        amsgrad: false
        maximize: false
        foreach: null
        capturable: false
        differentiable: false
        fused: null
    cosine_cycles: 2
    compile: false
data:
  dataset: folder
  root: images
  image_size: 32
  batch_size: 4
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
run_dir: stopped-fit
import: []
checkpoint_minutes: 5.0
ckpt_path: null
