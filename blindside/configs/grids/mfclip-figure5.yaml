title: Time and memory at two batch sizes
source: MF-CLIP, Figure 5
include: definitions/mfclip
datasets: [flowers102]
attacks: [BIA-DA, BIA-RN, ILPD, SIA, MTA, DeCoWA, AGS, BSR, L2T, CWA, MF-CLIP]
variants:
  1: {test: {data.batch_size: 1}}
  128: {test: {data.batch_size: 128}}
x_label: batch size
rows: [attacks]
columns: [variants]
notes:
  - >-
    The figure plots cost. This table holds the mean accuracy drop of the same runs; their time and peak memory
    are in the report's table of costs. For timings, run with --jobs 1.
  - >-
    Quoted from the text, which names no hardware: MF-CLIP takes 1,221 MB and 3,449 s at batch size 1, and
    8,449 MB and about 65 s at 128. DeCoWA and L2T take up to 8,736 MB and 310,588 s at batch size 1.
