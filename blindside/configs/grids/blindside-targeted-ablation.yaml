title: Blindside's targeted recipe, less one part at a time
include: definitions/blindside-tuning
attacks: [Whole, No scratch surrogate, CGNC's network]
targets: standard
test: {data.test_limit: 160}
define:
  attacks:
    Whole: &whole
      recipe: small/blindside-targeted
      surrogate: Both kinds
      fit: &minute {trainer.max_steps: -1, trainer.max_time: "00:00:01:00"}
    No scratch surrogate: {<<: *whole, surrogate: Pretrained}
    CGNC's network:
      <<: *whole
      fit:
        <<: *minute
        model.network:
          class_path: blindside.models.generators.CGNC
          init_args: {width: 24, depth: 3, attention_blocks: 1, dropout: 0, gain: 0.1, smooth: false, embedding_dim: 512}
