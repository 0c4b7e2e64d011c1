title: More targets for one generator
source: CGNC, Figure 6
include: definitions/cgnc
surrogates: [Inc-v3, Res-152]
attacks: [C-GSP, CGNC]
variants:
  8: {}
  50: {targets: {count: 50, of: 1000}}
  100: {targets: {count: 100, of: 1000}}
  200: {targets: {count: 200, of: 1000}}
rows: [surrogates, attacks]
columns: [variants]
chart: line
x_label: targets
notes:
  - >-
    The paper's text names 8, 50 and 200 targets, and not their classes. Past the standard eight, ours are evenly
    spaced. Each point is the mean over Table 1's black-box victims.
  - "Quoted from the text: with 200 targets and Res-152, CGNC is 14.71 points above C-GSP."
small:
  variants: {2: {}, 4: {targets: {count: 4, of: 1000}}}
