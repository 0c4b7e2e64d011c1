# Food-101: 101 dishes.
data:
  dataset: food101
