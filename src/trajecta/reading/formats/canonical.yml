# Trajecta's own table, and any file that no other format recognises.
version: 1
columns:
  subject:
    [subject, subject_id, participant_id, participant, patient_id, patient, person_id, fsid-base, id,
     record_id]
  visit: [visit, visit_id, visit_code, session_id, session, wave, redcap_event_name, event_name]
  scan: [scan_id, fsid]
  age: [age, age_years, age_at_visit, visit_age, age_at_session]
  baseline_age:
    [baseline_age, age_at_baseline, age_bl, age_at_entry, age_at_enrolment, age_at_enrollment]
  years: [years, years_since_baseline]
  months: [months, months_since_baseline]
  weeks: [weeks, weeks_since_baseline, week]
  days: [days, days_since_baseline]
  year: year
  month: month
  day: day
  date: [date, visit_date, exam_date, date_of_visit, scan_date]
  birth_date: [birth_date, date_of_birth, dob, birth_year, year_of_birth, yob]
  diagnosis: [diagnosis, dx]
  sex:
    - from: [sex, gender]
    - {from: male, labels: {1: M, 0: F}}
    - {from: female, labels: {1: F, 0: M}}
  education: [education, education_years, years_of_education, educ]
  apoe4:
    - apoe4
    - from: [apoe_genotype, apoe] # 34, 3/4 or e3/e4
      labels:
        {22: 0, 23: 0, 32: 0, 33: 0, 24: 1, 42: 1, 34: 1, 43: 1, 44: 2,
         e2e2: 0, e2e3: 0, e3e2: 0, e3e3: 0, e2e4: 1, e4e2: 1, e3e4: 1, e4e3: 1, e4e4: 2}
      unlisted: missing
  site: site
  scanner: {from: [scanner, field_strength, freesurfer_version], combine: join}
  event_age: event_age
  death_age: [death_age, age_at_death, age_death, age_of_death, age_died]
  death_date: [death_date, date_of_death, date_death, date_died, dod]
  followup_age: followup_age
  alive_age: [alive_age, last_contact_age, age_at_last_contact]
  alive_date: [alive_date, last_contact_date, date_of_last_contact]
