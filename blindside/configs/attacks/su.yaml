# SU (Wei et al., CVPR 2023), as DTMI-Logit-SU. Needs --model.targets. The objective applies DIM's transform.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: su
      transform: null
      objective:
        class_path: blindside.attacks.su.SelfUniversality
        init_args: {weight: 0.001, area: 0.1, probability: 0.7, resizing: nearest}
      smoothing:
        class_path: blindside.attacks.updates.GaussianSmoothing
        init_args: {size: 5}
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: true}
      steps: 300
      step_size: 0.125
      random_start: false
      white_box: false
