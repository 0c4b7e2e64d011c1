# Stanford Cars: 196 models.
data:
  dataset: cars
