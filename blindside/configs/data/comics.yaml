# Comic Books Images, as unlabelled images.
data:
  dataset: comics
