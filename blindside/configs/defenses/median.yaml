# A median filter.
model:
  defenses+:
    - class_path: blindside.defenses.Median
      init_args: {size: 3}
