# SI-MIM (Lin et al., ICLR 2020): MIM over five ever darker copies, without Nesterov's look-ahead.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: si-mim
      transform:
        class_path: blindside.attacks.transforms.Scale
        init_args: {copies: 5}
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
