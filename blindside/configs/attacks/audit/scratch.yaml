# The audit's untargeted attack on a network from scratch: attacks/blindside in 10 steps.
# Such networks lean on colour, so the gradient is not blurred across colours.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: blindside
      transform: null
      objective:
        class_path: blindside.objectives.InTurn
        init_args:
          objective:
            class_path: blindside.objectives.Rescaled
            init_args:
              ratio: 1.3
              objective:
                class_path: blindside.objectives.Softened
                init_args:
                  softness: 0.45
                  objective:
                    class_path: blindside.objectives.Lead
                    init_args: {rivals: 0.7}
      smoothing:
        class_path: blindside.attacks.updates.GreySmoothing
        init_args: {size: 5, grey: 0.0}
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 0.45, normalize: true}
      steps: 10
      step_size: 0.5
      last_step_size: 0.1
      overshoot: 1.0
      random_start: false
      white_box: false
