# UK Biobank, from the Showcase (21003-2.0) or the Research Analysis Platform (p21003_i2).
version: 1
recognise:
  - [eid, 21003-0.0]
  - [eid, 21003-2.0]
  - [eid, p21003_i0]
  - [eid, p21003_i2]
columns:
  subject: eid
  rounded_age: ["21003", p21003]
  birth_date: [34-0.0, p34]
  birth_month: [52-0.0, p52]
  date: ["53", p53]
  sex: {from: [31-0.0, p31], labels: {0: F, 1: M}}
  death_age: ["40007", p40007]
measures:
  fluid_intelligence: ["20016", p20016]
  reaction_time: ["20023", p20023]
  numeric_memory: {from: ["4282", p4282], missing: [-1]}
  left_hippocampus: ["25019", p25019]
  right_hippocampus: ["25020", p25020]
other_measures: none
