# The audit's targeted attack on a network from scratch: attacks/audit/scratch in 20 steps. Add --model.targets.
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
      steps: 20
      step_size: 0.5
      last_step_size: 0.1
      overshoot: 1.0
      random_start: false
      white_box: false
