# BPA (Wang et al., NeurIPS 2023): MIM, with smooth slopes for the later ReLUs and the first max pool.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: bpa
      transform: null
      objective:
        class_path: blindside.objectives.SmoothBackward
        init_args:
          objective: {class_path: blindside.objectives.CrossEntropy}
          temperature: 10.0
      smoothing: null
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: true}
      steps: 10
      step_size: 0.1
      random_start: false
      white_box: false
