title: Blindside's untargeted recipe, less one part at a time
include: definitions/blindside-tuning
attacks: [Whole, No rescaling, No scratch surrogate, No tint, No feature loss, U-Net]
test: {data.test_limit: 800}
define:
  attacks:
    Whole: &whole
      recipe: small/blindside-untargeted
      surrogate: Both kinds
      fit: &timed {trainer.max_steps: -1, trainer.max_time: "00:00:06:00"}
    No rescaling: {<<: *whole, fit: {<<: *timed, model.objective.ratio: 1}}
    No feature loss:
      <<: *whole
      fit: {<<: *timed, model.objective.objective.objective: blindside.objectives.CrossEntropy}
    No scratch surrogate: {<<: *whole, fit: {<<: *timed, model.objective.objective.weights: [1, 0]}}
    No tint: {<<: *whole, fit: {<<: *timed, model.network.tint: 0}}
    U-Net:
      <<: *whole
      fit:
        <<: *timed
        model.network: {class_path: blindside.models.generators.UNet, init_args: {width: 16, depth: 2, gain: 0.01}}
