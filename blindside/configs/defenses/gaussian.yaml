# A Gaussian blur over 5 x 5 pixels.
model:
  defenses+:
    - class_path: blindside.defenses.Gaussian
      init_args: {sigma: 1.0}
