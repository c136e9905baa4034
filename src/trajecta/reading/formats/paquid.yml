# The `paquid` table of the R package lcmm. `dem` and `agedem` are the outcome, on every row.
version: 1
recognise:
  - [ID, agedem, dem]
  - [age, CEP, male]
columns:
  subject: [ID, subject]
  age: age
  sex: [{from: male, labels: {1: M, 0: F}}, sex]
  education: [CEP, education]
  diagnosis: diagnosis
  end_age: agedem
  event: {from: dem, labels: {1: 1, 0: 0}}
measures:
  mmse: MMSE
  bvrt: BVRT
  ist: IST
  hier: HIER
  cesd: CESD
other_measures: none
