# ADNIMERGE.csv, or the R package's table. AGE is the age at baseline.
version: 1
recognise:
  - [RID, AGE, Years_bl]
  - [RID, AGE, EXAMDATE]
  - [RID, VISCODE, AGE, Years_bl, DX_bl]
columns:
  subject: RID
  alias: PTID
  visit: VISCODE
  baseline_age: AGE
  years: Years_bl
  date: EXAMDATE
  baseline_date: EXAMDATE_bl
  diagnosis:
    from: DX
    labels:
      NL to MCI: MCI
      NL to Dementia: Dementia
      MCI to NL: CN
      MCI to Dementia: Dementia
      Dementia to MCI: MCI
      Dementia to NL: CN
  sex: {from: PTGENDER, labels: {1: M, 2: F}}
  education: PTEDUCAT
  apoe4: APOE4
  site: SITE
  scanner: {from: [FLDSTRENG, FSVERSION], combine: join}
measures:
  adas13: ADAS13
  mmse: MMSE
  cdrsb: CDRSB
  faq: FAQ
  moca: MOCA
  ravlt_immediate: RAVLT_immediate
  ravlt_perc_forgetting: RAVLT_perc_forgetting
  ventricles: Ventricles
  hippocampus: Hippocampus
  whole_brain: WholeBrain
  entorhinal: Entorhinal
  fusiform: Fusiform
  mid_temp: MidTemp
  icv: ICV
  abeta: ABETA
  tau: TAU
  ptau: PTAU
  fdg: FDG
  av45: AV45
  logical_memory_delayed: LDELTOTAL
  trailb: TRABSCOR
other_measures: none
missing: [-4, -1]
signed: [Years_bl, RAVLT_perc_forgetting, RAVLT_forgetting, RAVLT_learning, mPACCdigit, mPACCtrailsB]
repeats: average
undated: exclude
