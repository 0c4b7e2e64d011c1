title: Blindside's attack against CFM, on CFM's protocol
include: definitions/cfm
source: the results in CFM's repository (Byun et al., CVPR 2023)
quoted: quoted/blindside-attack.csv
attacks: [Blindside 40, Blindside 100, CFM 40, CFM 100, CFM 300]
average: true
define:
  attacks:
    Blindside 40: {config: blindside, surrogate: ResNet-50}
    Blindside 100: {config: blindside, surrogate: ResNet-50, test: {model.attack.steps: 100}}
    CFM 40: {config: cfm, surrogate: ResNet-50, test: {model.attack.steps: 39}}
    CFM 100: {config: cfm, surrogate: ResNet-50, test: {model.attack.steps: 99}}
    CFM 300: {config: cfm, surrogate: ResNet-50}
notes: The number after an attack is its passes. Blindside's settings were chosen on the dataset's first 100 images, so leave those out.
