title: Blindside's untargeted recipe, less one part at a time
include: definitions/blindside-tuning
attacks: [Whole, No rescaling, No feature loss, No scratch surrogate, No tint, U-Net]
test: {data.test_limit: 400}
define:
  attacks:
    Whole: &whole
      recipe: small/blindside-untargeted
      surrogate: Both kinds
      fit: &minute {trainer.max_steps: -1, trainer.max_time: "00:00:01:00"}
    No rescaling: {<<: *whole, fit: {<<: *minute, model.objective.ratio: 1}}
    No feature loss:
      <<: *whole
      fit: {<<: *minute, model.objective.objective.objective: blindside.objectives.CrossEntropy}
    No scratch surrogate: {<<: *whole, fit: {<<: *minute, model.objective.objective.weights: [1, 0]}}
    No tint: {<<: *whole, fit: {<<: *minute, model.network.tint: 0}}
    U-Net:
      <<: *whole
      fit:
        <<: *minute
        model.network: {class_path: blindside.models.generators.UNet, init_args: {width: 16, depth: 2, gain: 0.01}}
