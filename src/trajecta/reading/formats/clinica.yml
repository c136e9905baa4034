# A BIDS folder as Clinica's converters write it.
version: 1
extends: bids
recognise:
  - [participant_id, session_id, examination_date]
  - [participant_id, session_id, diagnosis_sc]
  - [participant_id, session_id, age_bl]
columns:
  baseline_age: age_bl
  date: [examination_date, acq_time]
  education: [education_level, education]
