# A folder of AIBL's tables. PTDOB is a year, written /1935.
version: 1
recognise:
  - [RID, VISCODE, DXCURREN]
  - [RID, VISCODE, PTDOB]
columns:
  subject: RID
  visit: VISCODE
  date: EXAMDATE
  birth_date: PTDOB
  diagnosis: {from: DXCURREN, labels: {1: CN, 2: MCI, 3: Dementia}, unlisted: missing}
  sex: {from: PTGENDER, labels: {1: M, 2: F}}
  apoe4: {from: [APGEN1, APGEN2], combine: sum, labels: {2: 0, 3: 0, 4: 1}}
  site: SITEID
measures:
  mmse: MMSCORE
  cdr: CDGLOBAL
  logical_memory_immediate: LIMMTOTAL
  logical_memory_delayed: LDELTOTAL
other_measures: none
missing: [-4, -1]
date_order: month_first
repeats: average
undated: exclude
