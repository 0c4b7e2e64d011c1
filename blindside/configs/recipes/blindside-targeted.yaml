# Our targeted recipe, for eight targets. Give it recipes/robust-surrogate's file, or any other surrogates
# that know the targets.
# It is recipes/small/blindside-targeted at 224 px, with attacks/blindside's loss and a lower rate for a long run.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.TextureTint
      init_args: {tint: 2, embedding_dim: 64}
    targets: standard
    objective:
      class_path: blindside.objectives.Rescaled
      init_args:
        ratio: 1.3
        objective:
          class_path: blindside.objectives.Softened
          init_args:
            softness: 0.45
            objective:
              class_path: blindside.objectives.Balanced
              init_args:
                objective: {class_path: blindside.objectives.Lead}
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
