# Our targeted recipe, for eight targets. Give it recipes/robust-surrogate's file, or any other surrogates
# that know the targets.
# These are recipes/small/blindside-targeted's settings at 224 px, with a lower rate for a far longer run.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.TextureTint
      init_args: {tint: 2, embedding_dim: 64}
    targets: standard
    objective:
      class_path: blindside.objectives.Softened
      init_args:
        objective:
          class_path: blindside.objectives.Balanced
          init_args:
            objective: {class_path: blindside.objectives.Logit}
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
