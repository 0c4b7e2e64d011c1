# MEF (Qiu et al., 2024): MIM over noisy copies, each shifted by its own earlier gradients.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: mef
      transform:
        class_path: blindside.attacks.mef.GuidedNeighbours
        init_args: {copies: 20, radius: 2.0, shift: 0.15, decay: 0.9}
      objective:
        class_path: blindside.objectives.CrossEntropy
      smoothing: null
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 0.5, normalize: true}
      steps: 20
      step_size: 0.1
      random_start: false
      white_box: false
