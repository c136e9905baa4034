# The NACC Uniform Data Set. Its codes for a missing value differ by column.
version: 1
recognise:
  - [NACCID, NACCAGE]
  - [NACCID, NACCFDYS]
columns:
  subject: NACCID
  visit: NACCVNUM
  baseline_age: NACCAGEB
  rounded_age: NACCAGE
  days: NACCFDYS
  diagnosis:
    from: NACCUDSD
    labels: {1: CN, 2: null, 3: MCI, 4: Dementia, 8: null} # 2 and 8: impaired, but not MCI
  sex: {from: SEX, labels: {1: M, 2: F}, unlisted: missing}
  education: {from: EDUC, missing: [99]}
  apoe4: {from: NACCNE4S, missing: [9]}
  site: NACCADC
measures:
  mmse: {from: NACCMMSE, missing: [88, 95, 96, 97, 98]}
  moca: {from: NACCMOCA, missing: [88, 99]}
  cdrsb: {from: CDRSUM, missing: [99]}
other_measures: none
missing: [-4]
repeats: average
undated: exclude
