# OASIS-3: the CDR table, or a folder that adds the demographics and FreeSurfer tables.
version: 1
recognise:
  - [OASISID, days_to_visit]
  - [OASISID, age at visit]
columns:
  subject: [OASISID, Subject, subject_id]
  age: age at visit
  baseline_age: AgeatEntry
  days:
    - days_to_visit
    - from: [MR_session, Session, FS_FSDATA ID, OASIS_session_label, oasis_session_id]
      pattern: '_d(\d+)$'
  diagnosis: {from: CDRTOT, labels: {0: CN, 0.5: MCI, 1: Dementia, 2: Dementia, 3: Dementia}}
  sex: {from: GENDER, labels: {1: M, 2: F}}
  education: EDUC
  apoe4: {from: APOE, labels: {22: 0, 23: 0, 33: 0, 24: 1, 34: 1, 44: 2}, unlisted: missing}
  death_age: AgeatDeath
  scanner: {from: version, where: {IntraCranialVol: []}}
measures:
  mmse: MMSE
  cdrsb: CDRSUM
  centiloids: Centiloid_fSUVR_TOT_CORTMEAN
other_measures: imaging
signed: [Centiloid_fSUVR_TOT_CORTMEAN]
exclude_rows: {FS QC Status: [Quarantined]}
repeats: average
undated: exclude
