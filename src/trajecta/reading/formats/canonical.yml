# Trajecta's own table, and any file that no other format recognises.
version: 1
columns:
  subject:
    [subject, subject_id, participant_id, participant, patient_id, patient, person_id, fsid-base, id]
  visit: [visit, visit_id, visit_code, session_id, session, wave]
  scan: [scan_id, fsid]
  age: [age, age_years, age_at_visit, visit_age]
  baseline_age: [baseline_age, age_at_baseline]
  years: [years, years_since_baseline]
  months: [months, months_since_baseline]
  days: [days, days_since_baseline]
  date: [date, visit_date, exam_date, date_of_visit, scan_date]
  birth_date: [birth_date, date_of_birth, dob, birth_year]
  diagnosis: [diagnosis, dx]
  sex:
    - {from: [sex, gender], labels: {other: null, u: null}}
    - {from: male, labels: {1: M, 0: F}}
    - {from: female, labels: {1: F, 0: M}}
  education: [education, education_years, educ]
  apoe4: apoe4
  site: site
  scanner: {from: [scanner, field_strength, freesurfer_version], combine: join}
  event_age: event_age
  death_age: death_age
  followup_age: followup_age
  alive_age: alive_age
