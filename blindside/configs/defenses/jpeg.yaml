# JPEG compression.
model:
  defenses+:
    - class_path: blindside.defenses.Jpeg
      init_args: {quality: 75}
