title: Blindside's untargeted recipe against MF-CLIP, in 20 minutes each
include: definitions/blindside
attacks: [MF-CLIP, "Blindside, untargeted"]
test: {data.test_limit: 500}
notes: Each recipe has 14 minutes for its surrogates, which the seeds share, and 6 for each generator.
