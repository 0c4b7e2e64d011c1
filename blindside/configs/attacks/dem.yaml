# DEM (Zou et al., ECCV 2020): steps of the whole budget, on the mean logits of five DIM copies.
model:
  attack:
    class_path: blindside.attacks.Iterative
    init_args:
      name: dem
      transform: null
      objective:
        class_path: blindside.attacks.dem.DiversityEnsemble
        init_args: {ratios: [1.14, 1.27, 1.4, 1.53, 1.66]}
      smoothing: null
      update:
        class_path: blindside.attacks.updates.Momentum
        init_args: {decay: 1.0, normalize: true}
      steps: 10
      step_size: 1.0
      random_start: false
      white_box: false
