title: CGNC without its purifier, fusion or text
source: CGNC, Table 8
include: definitions/cgnc
quoted: quoted/cgnc-table8.csv
attacks: [CGNC, CGNC-P, CGNC-F, CGNC-t]
victims: [VGG-16, GoogleNet, Inc-v3, Res-152, DN-201]
