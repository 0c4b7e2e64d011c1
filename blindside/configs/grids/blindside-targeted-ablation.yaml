title: Blindside's targeted recipe, less one part at a time
include: definitions/blindside-tuning
attacks: [Whole, Ordinary surrogate, True gradient, CGNC's network]
targets: standard
test: {data.test_limit: 320}
define:
  models:
    Ordinary: {recipe: small/robust-surrogate, seed: 0, fit: {model.pgd_steps: 0, model.eps: null}}
  attacks:
    Whole: &whole
      recipe: small/blindside-targeted
      surrogate: Robust
      fit: &timed {trainer.max_steps: -1, trainer.max_time: "00:00:06:00"}
    Ordinary surrogate: {<<: *whole, surrogate: Ordinary}
    True gradient: {<<: *whole, fit: {<<: *timed, model.objective.softness: 0}}
    CGNC's network:
      <<: *whole
      fit:
        <<: *timed
        model.network:
          class_path: blindside.models.generators.CGNC
          init_args: {width: 24, depth: 3, attention_blocks: 1, dropout: 0, gain: 0.1, smooth: false, embedding_dim: 512}
