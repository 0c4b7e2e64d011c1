# Our untargeted recipe. Give it two surrogates, in this order: recipes/pretrained-surrogate's file, whose
# features it disturbs, and recipes/scratch-surrogate's, whose answer it changes.
# These are recipes/small/blindside-untargeted's settings at 224 px, with a lower rate for a run 50 times as long.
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
      init_args: {lr: 2.0e-3}
    cosine_cycles: 1
data:
  train_split: test
  batch_size: 20
  min_crop_area: 0.5
trainer:
  max_epochs: -1
  max_steps: 100000
