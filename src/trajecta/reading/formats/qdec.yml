# FreeSurfer's longitudinal qdec table, which says whose each scan is and when it was taken.
version: 1
columns:
  scan: fsid
  subject: [subject, fsid-base]
  age: age
  years: years
  months: months
  days: days
  date: [date, scan_date]
  scanner: {from: [scanner, field_strength, freesurfer_version], combine: join}
other_measures: imaging
