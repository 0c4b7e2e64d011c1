title: Blindside's targeted recipe against CGNC, in 20 minutes each
include: definitions/blindside
attacks: [CGNC, "Blindside, targeted"]
targets: standard
test: {data.test_limit: 320}
notes: Each recipe has up to 5 minutes for its surrogate, which the seeds share, and 15 for each generator.
