# The eight defences of CGNC's Table 3. The paper gives no kernel sizes, so these are our choice.
model:
  defenses+:
    - class_path: blindside.defenses.Gaussian
      init_args: {sigma: 1.0}
    - class_path: blindside.defenses.Median
      init_args: {size: 3}
    - class_path: blindside.defenses.Average
      init_args: {size: 3}
    - class_path: blindside.defenses.Jpeg
      init_args: {quality: 70}
    - class_path: blindside.defenses.Jpeg
      init_args: {quality: 75}
    - class_path: blindside.defenses.Jpeg
      init_args: {quality: 80}
    - class_path: blindside.defenses.Jpeg
      init_args: {quality: 85}
    - class_path: blindside.defenses.Jpeg
      init_args: {quality: 90}
