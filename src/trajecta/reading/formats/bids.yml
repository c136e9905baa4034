# A BIDS folder: participants.tsv, each sub-*/sub-*_sessions.tsv, and phenotype/*.tsv.
version: 1
extends: canonical
recognise:
  - [participant_id, session_id]
  - [session_id, acq_time]
columns:
  date: [acq_time, date, visit_date, exam_date]
