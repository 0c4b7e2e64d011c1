# DeCoWA (Lin et al., AAAI 2024): MIM over elastically warped copies.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: decowa
      transform:
        class_path: blindside.attacks.decowa.ConstrainedWarps
        init_args: {copies: 20, rate: 0.01}
      objective:
        class_path: blindside.objectives.CrossEntropy
      smoothing: null
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: true}
      steps: 10
      step_size: 0.1
      random_start: false
      white_box: false
