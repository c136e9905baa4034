# TADPOLE_D1_D2.csv: ADNIMERGE's columns and many more, with some visits given twice.
version: 1
extends: adnimerge
recognise:
  - [RID, VISCODE, AGE, Years_bl, D1, D2]
measures:
  abeta: [ABETA, ABETA_UPENNBIOMK9_04_19_17]
  tau: [TAU, TAU_UPENNBIOMK9_04_19_17]
  ptau: [PTAU, PTAU_UPENNBIOMK9_04_19_17]
