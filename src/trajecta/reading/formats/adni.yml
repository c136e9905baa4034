# A folder of ADNI's separate tables: DXSUM, PTDEMOG, APOERES, MMSE, UCSFFSX7 and so on.
version: 1
recognise:
  - [RID, VISCODE2]
  - [RID, VISCODE2, PTDOB, PTGENDER]
  - [RID, VISCODE, VISCODE2, EXAMDATE, PTDOB, PTGENDER, DIAGNOSIS] # even with ADNIMERGE among them
columns:
  subject: RID
  alias: PTID
  visit: [VISCODE2, VISCODE]
  date: {from: [EXAMDATE, VISDATE, SCANDATE]}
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
    - APOE4
  site: SITEID
  scanner: {from: [FIELD_STRENGTH, FLDSTRENG, FSVER, VERSION], combine: join, where: {ST10CV: []}}
  death_date:
    - AEHDTHDT # in ADVERSE and RECADV; often a year alone
    - {from: SDDATE, where: {SDPRIMARY: [1, Death]}} # in STUDYSUM; the death was no later
  alive_date: {from: EXAMDATE, where: {RGSOURCE: [1, 3, Participant, Both]}} # in REGISTRY
measures:
  adas13: {from: [TOTAL13, TOTALMOD, ADAS13]}
  mmse: [MMSCORE, MMSE]
  cdrsb: CDRSB
  faq: [FAQTOTAL, FAQ]
  moca: MOCA
  ravlt_immediate: {from: [AVTOT1, AVTOT2, AVTOT3, AVTOT4, AVTOT5], combine: sum}
  logical_memory_delayed: LDELTOTAL
  traila: TRAASCOR
  trailb: TRABSCOR
  animals: CATANIMSC
  gds: GDTOTAL
  ventricles: # with the inferior horns, as in ADNIMERGE
    - {from: [ST37SV, ST96SV, ST30SV, ST89SV], combine: sum}
    - {from: [ST37SV, ST96SV], combine: sum}
  hippocampus: {from: [ST29SV, ST88SV], combine: sum}
  icv: ST10CV
  # CSF by Roche Elecsys. The other assays' tables, on other scales, lack one of these headers.
  abeta: {from: ABETA42, where: {TAU: []}}
  tau: {from: TAU, where: {ABETA42: []}}
  ptau: {from: PTAU, where: {ABETA42: []}}
  plasma_ptau217: {from: pT217_F, missing: [-5]}
  plasma_abeta_ratio: {from: AB42_AB40_F, missing: [-5]}
  plasma_nfl: {from: NfL_Q, missing: [-5]}
  plasma_gfap: {from: GFAP_Q, missing: [-5]}
  centiloids: CENTILOIDS
  tau_pet: META_TEMPORAL_SUVR
other_measures: none
missing: [-4, -1]
signed: [CENTILOIDS]
keep_rows: {OVERALLQC: [Pass]}
exclude_rows: {qc_flag: [0, Fail]}
same_visit: {sc: bl, scmri: bl}
repeats: average
undated: exclude
