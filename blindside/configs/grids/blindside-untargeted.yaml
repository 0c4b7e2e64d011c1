title: Blindside's untargeted recipe against MF-CLIP, in 20 minutes each
include: definitions/blindside
attacks: [MF-CLIP, "Blindside, untargeted"]
test: {data.test_limit: 500}
