title: Blindside's targeted recipe against CGNC, in 20 minutes each
include: definitions/blindside
attacks: [CGNC, "Blindside, targeted"]
targets: standard
test: {data.test_limit: 320}
notes: >-
  Each generator has 15 minutes, and its seeds share a surrogate. CGNC's is tuned for 5 minutes, and ours for five
  epochs, which takes less on a core with bf16.
