# recipes/blindside-untargeted at the scale where its settings were chosen: minutes on a CPU.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.TextureTint
    objective:
      class_path: blindside.objectives.Rescaled
      init_args:
        objective:
          class_path: blindside.objectives.Balanced
          init_args:
            objective:
              - {class_path: blindside.objectives.FeatureSimilarity, init_args: {stage: 3}}
              - {class_path: blindside.objectives.CrossEntropy}
            weights: [1, 0.5]
    optimizer:
      class_path: blindside.optimizers.OrthogonalAdam
      init_args: {lr: 6.0e-3}
    cosine_cycles: 1
data:
  train_split: test
  image_size: 96
  batch_size: 8
  min_crop_area: 0.5
  val_limit: 128
trainer:
  max_epochs: -1
  max_steps: 2000
