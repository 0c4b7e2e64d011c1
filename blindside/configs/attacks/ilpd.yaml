# ILPD (Li et al., NeurIPS 2023): a middle layer passes on a tenth of its change.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: ilpd
      transform: null
      objective:
        class_path: blindside.objectives.FeatureDecay
        init_args: {keep: 0.1, noise: 0.05}
      smoothing: null
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: true}
      steps: 100
      step_size: 0.0625
      random_start: false
      white_box: false
