# PGD (Madry et al., ICLR 2018), the white-box control: without --model.surrogate it attacks each victim itself.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: pgd
      transform: null
      objective:
        class_path: blindside.objectives.CrossEntropy
      smoothing: null
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 0.0, normalize: true}
      steps: 20
      step_size: 0.125
      random_start: true
      white_box: true
