title: A small grid
datasets: folder
surrogates: tests.toys.Tint
attacks: [mim, pgd]
victims: [whole, shrunk]
defenses: [none, median]
budgets: [6/255]
define:
  models:
    whole: {spec: tests.toys.Tint}
    shrunk: {spec: tests.toys.Tint, size: 6}
test: {data.image_size: 8, data.batch_size: 8, data.workers: 0, trainer.precision: 32-true}
