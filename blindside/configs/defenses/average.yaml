# A box blur.
model:
  defenses+:
    - class_path: blindside.defenses.Average
      init_args: {size: 3}
