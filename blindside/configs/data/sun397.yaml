# SUN397: 397 kinds of scene.
data:
  dataset: sun397
