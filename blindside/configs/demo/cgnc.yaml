# The demo's targeted generator: recipes/small/cgnc, narrower and for four targets. With a higher gain and
# rate, the tanh can saturate into a flat tint.
model:
  class_path: blindside.lightning_modules.GeneratorTraining
  init_args:
    network:
      class_path: blindside.models.generators.CGNC
      init_args: {width: 16, depth: 2, attention_blocks: 1, dropout: 0, gain: 0.1}
    targets: [two, three, four, seven]
    text_encoder: clip:ViT-B-32
    optimizer:
      class_path: blindside.optimizers.OrthogonalAdam
      init_args: {lr: 7.0e-3}
    cosine_cycles: 1
data:
  train_split: test
  batch_size: 16
trainer:
  max_epochs: 12
