# Adversarial images that another tool made. Give it --model.attack.folder DIR.
model:
  attack:
    class_path: blindside.evaluation.image_files.ImageFiles
