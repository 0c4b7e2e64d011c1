# The audit's white-box control: attacks/pgd in 10 longer steps. The audit runs it in float32.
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
      steps: 10
      step_size: 0.25
      random_start: true
      white_box: true
