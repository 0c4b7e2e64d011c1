title: Blindside's targeted recipe against CGNC, in 20 minutes each
include: definitions/blindside
attacks: [CGNC, "Blindside, targeted"]
targets: standard
test: {data.test_limit: 160}
