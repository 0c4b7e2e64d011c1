title: Blindside's targeted recipe against CGNC, in 20 minutes each
include: definitions/blindside
attacks: [CGNC, "Blindside, targeted"]
targets: standard
test: {data.test_limit: 160}
notes: Each recipe has 14 minutes for its surrogates, which the seeds share, and 6 for each generator.
