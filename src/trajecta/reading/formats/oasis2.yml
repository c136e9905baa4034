# OASIS-2. Group is the final outcome on every row, so a visit's state comes from its CDR.
version: 1
recognise:
  - [Subject ID, MR Delay, Age]
columns:
  subject: Subject ID
  visit: Visit
  scan: MRI ID
  rounded_age: Age
  days: MR Delay
  diagnosis: {from: CDR, labels: {0: CN, 0.5: MCI, 1: Dementia, 2: Dementia, 3: Dementia}}
  sex: M/F
  education: EDUC
measures:
  mmse: MMSE
  icv: eTIV
  nwbv: nWBV
other_measures: none
