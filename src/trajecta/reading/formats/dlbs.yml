# participants.tsv of the Dallas Lifespan Brain Study: one row a person, three waves.
version: 1
recognise:
  - [participant_id, AgeCog_W1]
columns:
  subject: participant_id
  age: AgeCog
  sex: Sex
  education: EduYrsEstCap
measures:
  mmse: MMSE
  bmi: BMI
other_measures: none
undated: exclude
