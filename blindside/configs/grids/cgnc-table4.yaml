title: CGNC without cross-attention, and without text
source: CGNC, Table 4
include: definitions/cgnc
quoted: quoted/cgnc-table4.csv
attacks: [CGNC-CA-t, CGNC-CA, CGNC]
victims: [VGG-16, GoogleNet, Inc-v3, Res-152, DN-201]
notes: The paper's table spells the first two rows "CGNA".
