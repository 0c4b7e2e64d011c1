title: Baselines on MF-CLIP's own surrogate
source: MF-CLIP, Table III
include: definitions/mfclip
surrogates: [Margin-tuned CLIP]
attacks: [SIA, DeCoWA, BSR, L2T, MF-CLIP]
rows: [victims, attacks]
columns: [datasets]
quoted: quoted/mfclip-table3.csv
notes: The paper's "fine-tuned CLIP" is taken to be stage 1's, with the margin.
