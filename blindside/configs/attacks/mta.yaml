# MTA (Qin et al., AAAI 2023): MIM on a meta-trained surrogate. Give it --model.surrogate mta@FILE;
# on any other surrogate it is plain MIM.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: mta
      transform: null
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
