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
    # 2 is an assessment that found neither MCI nor dementia; 8 is a behavioural impairment.
    labels: {1: CN, 2: CN, 3: MCI, 4: Dementia, 8: null}
  sex: {from: [NACCSEX, SEX, BIRTHSEX], labels: {1: M, 2: F}, unlisted: missing}
  education: {from: EDUC, missing: [99]}
  apoe4: {from: NACCNE4S, missing: [9]}
  site: NACCADC
  death_age: {from: NACCDAGE, missing: [888, 999]} # living; dead at an unknown age
  alive_days: NACCDAYS # from the first visit to the latest
measures:
  mmse: {from: NACCMMSE, missing: [88, 95, 96, 97, 98]}
  moca: {from: NACCMOCA, missing: [88, 99]}
  cdrsb: {from: CDRSUM, missing: [99]}
  gds: {from: NACCGDS, missing: [88]}
  traila: {from: TRAILA, missing: &timed [995, 996, 997, 998]}
  trailb: {from: TRAILB, missing: *timed}
  animals: {from: ANIMALS, missing: &untested [95, 96, 97, 98]}
  vegetables: {from: VEG, missing: *untested}
  logical_memory_immediate: {from: LOGIMEM, missing: *untested}
  logical_memory_delayed: {from: MEMUNITS, missing: *untested}
  craft_immediate: {from: CRAFTVRS, missing: *untested}
  craft_delayed: {from: CRAFTDVR, missing: *untested}
  boston_naming: {from: BOSTON, missing: *untested}
  mint: {from: MINTTOTS, missing: *untested}
other_measures: none
missing: [-4]
repeats: average
undated: exclude
