# UCF101: the middle frames of videos of 101 actions.
data:
  dataset: ucf101
