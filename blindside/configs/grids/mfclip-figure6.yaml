title: MF-CLIP with a share of the attacked images
source: MF-CLIP, Figure 6
include: definitions/mfclip
datasets: [flowers102]
attacks: [MF-CLIP]
variants:
  10: {fit: {data.fraction: 0.1}}
  20: {fit: {data.fraction: 0.2}}
  30: {fit: {data.fraction: 0.3}}
  40: {fit: {data.fraction: 0.4}}
  50: {fit: {data.fraction: 0.5}}
  60: {fit: {data.fraction: 0.6}}
  70: {fit: {data.fraction: 0.7}}
  80: {fit: {data.fraction: 0.8}}
  90: {fit: {data.fraction: 0.9}}
  100: {}
rows: [victims]
columns: [variants]
chart: line
x_label: percent of images
quoted: quoted/mfclip-figure6.csv
notes: >-
  Both stages train on the share, and the whole test split is scored. The paper's text gives figures only at 10%;
  the steps between that and 100% are our choice.
small:
  variants: {10: {fit: {data.fraction: 0.1}}, 50: {fit: {data.fraction: 0.5}}, 100: {}}
