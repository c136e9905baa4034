# A folder of ADNI's separate tables: DXSUM, PTDEMOG, APOERES, MMSE, UCSFFSX7 and so on.
version: 1
recognise:
  - [RID, VISCODE2]
  - [RID, VISCODE2, PTDOB, PTGENDER]
columns:
  subject: RID
  alias: PTID
  visit: [VISCODE2, VISCODE]
  date: {from: [EXAMDATE, VISDATE]}
  birth_date: {from: [PTDOB, PTDOBYY]}
  diagnosis:
    from: [DIAGNOSIS, DXCURREN, DXCHANGE] # each phase filled in one of them
    labels: {1: CN, 2: MCI, 3: Dementia, 4: MCI, 5: Dementia, 6: Dementia, 7: CN, 8: MCI, 9: CN}
    unlisted: missing
  sex: {from: PTGENDER, labels: {1: M, 2: F}}
  education: PTEDUCAT
  apoe4:
    - {from: GENOTYPE, labels: {2/2: 0, 2/3: 0, 3/3: 0, 2/4: 1, 3/4: 1, 4/4: 2}}
    - {from: [APGEN1, APGEN2], combine: sum, labels: {2: 0, 3: 0, 4: 1}}
  site: SITEID
  scanner: {from: [FIELD_STRENGTH, FSVER], combine: join}
measures:
  adas13: {from: [TOTAL13, TOTALMOD]}
  mmse: MMSCORE
  cdrsb: CDRSB
  faq: FAQTOTAL
  moca: MOCA
  ventricles: {from: [ST37SV, ST96SV], combine: sum}
  hippocampus: {from: [ST29SV, ST88SV], combine: sum}
  icv: ST10CV
other_measures: none
missing: [-4, -1]
repeats: average
undated: exclude
