"""Each built-in format, on made-up rows that hold its traps."""

import pytest

from tests.reading.studies import assert_table, counted, problems, write
from trajecta.errors import UserError
from trajecta.reading import describe_source, read_file
from trajecta.reading.mapping import FORMATS_FOLDER, built_in_format
from trajecta.reading.user_mapping import read_mapping

ADNIMERGE = """
RID,PTID,VISCODE,SITE,EXAMDATE,DX_bl,AGE,PTGENDER,PTEDUCAT,APOE4,ABETA,MMSE,RAVLT_perc_forgetting,FLDSTRENG,FSVERSION,Hippocampus,WholeBrain,ICV,DX,MMSE_bl,Years_bl
10021,011_S_10021,m12,11,2011-03-01,SMC,70.5,Female,16,1,>1700,-4,-4,3 Tesla MRI,5.1,7000,1000000,1500000,MCI,29,1.0
10021,011_S_10021,bl,11,2010-03-01,SMC,70.5,Female,16,1,<200,29,-1,1.5 Tesla MRI,4.3,7100,1010000,1500100,CN,29,0
10021,011_S_10021,y9x,11,2011-09-01,SMC,70.5,Female,16,1,,27,50,,,-1,,,,29,
7,002_S_0007,bl,2,2006-01-10,AD,81,Male,-4,,650.5,21,100,,,,,,Dementia,21,0
8,002_S_0008,bl,2,2006-01-10,CN,,Male,12,0,,30,0,,,,,,CN,30,0
"""  # noqa: E501
ADNIMERGE_TABLE = """
subject,age,diagnosis,sex,education,apoe4,site,scanner,mmse,ravlt_perc_forgetting,hippocampus,whole_brain,icv,abeta
10021,70.5,CN,F,16,1,11,1.5 Tesla MRI / 4.3,29,-1,7100,1010000,1500100,200
10021,71.5,MCI,F,16,1,11,3 Tesla MRI / 5.1,,-4,7000,1000000,1500000,1700
10021,72.00308,,F,16,1,11,,27,50,,,,
7,81,Dementia,M,,,2,,21,100,,,,650.5
"""


def read(path, format):
    found = describe_source(path)
    assert found.format == format
    return found.cohort


@pytest.mark.parametrize("name", sorted(file.stem for file in FORMATS_FOLDER.glob("*.yml")))
def test_every_built_in_mapping_passes_the_checks_on_a_users(tmp_path, name):
    checked = read_mapping(write(tmp_path / "own.yml", f"extends: {name}"))
    assert checked.keys() == built_in_format(name).keys()


@pytest.mark.parametrize("spell", [str, str.lower, lambda header: header.replace("_", ".")])
def test_adnimerge(tmp_path, spell):
    header, _, rows = ADNIMERGE.lstrip().partition("\n")
    cohort = read(write(tmp_path / "ADNIMERGE.csv", f"{spell(header)}\n{rows}"), "adnimerge")
    assert_table(cohort, ADNIMERGE_TABLE)
    assert counted(cohort, "bound") == (0, 0, 2)
    assert counted(cohort, "codes for a missing value") == (0, 0, 3)
    assert counted(cohort, "rows with no age") == (0, 1, 0)
    assert counted(cohort, "people with no dated visit") == (1, 0, 0)


def test_tadpole(tmp_path):
    text = """
    RID,VISCODE,D1,D2,AGE,Years_bl,DX,MMSE,Hippocampus,FLDSTRENG,ABETA_UPENNBIOMK9_04_19_17
    2,bl,1,1,74,0,NL,28,8000,1.5 Tesla MRI,\x20
    2,m06,1,1,74,0.5,NL to MCI, ,7900,3 Tesla MRI,<200
    2,m06,1,1,74,0.5,NL to MCI, ,7800,3 Tesla MRI,<200
    2,m06,1,1,74,0.5,NL to MCI, ,7000,1.5 Tesla MRI,<200
    2,m12,1,1,74,1,MCI to Dementia,22, , ,\x20
    2,m12,1,1,74,1,MCI to Dementia,22, , ,\x20
    2,m18,1,1,74,1.5, ,20, , ,\x20
    """
    cohort = read(write(tmp_path / "TADPOLE_D1_D2.csv", text), "tadpole")
    expected = """
    subject,age,diagnosis,scanner,mmse,hippocampus,abeta
    2,74,CN,1.5 Tesla MRI,28,8000,
    2,74.5,MCI,3 Tesla MRI,,7850,200
    2,75,Dementia,,22,,
    2,75.5,,,20,,
    """
    assert_table(cohort, expected)
    assert counted(cohort, "merged") == (0, 3, 0)
    assert counted(cohort, "second scanner") == (0, 0, 1)


def test_adni_tables(tmp_path):
    tables = {
        "PTDEMOG": """
        RID,PTID,VISCODE2,VISDATE,PTGENDER,PTDOB,PTEDUCAT
        21,011_S_0021,sc,2009-12-01,2,01/1940,16
        21,011_S_0021,m60,2015-01-20,-4,01/1940,18
        99,011_S_0099,sc,2009-12-01,1,05/1950,12
        """,
        "APOERES": "RID,VISCODE,GENOTYPE\n21,sc,3/4\n",
        "DXSUM": """
        RID,VISCODE,VISCODE2,EXAMDATE,DIAGNOSIS
        21,v03,bl,2010-01-15,1
        21,v11,m12,2011-01-15,2
        21,v21,nv,2012-01-15,2
        21,v22,nv,2013-01-15,3
        """,
        "MMSE": "RID,VISCODE2,VISDATE,MMSCORE\n21,bl,,29\n21,m12,2011-01-15,-1\n21,m99,,20\n",
        "UCSFFSX7": """
        RID,VISCODE2,EXAMDATE,FIELD_STRENGTH,ST10CV,ST29SV,ST88SV,ST37SV,ST96SV
        21,bl,2010-01-25,3T,1500000,3500,3600,15000,16000
        21,m12,2011-12-15,3T,1500000,3400,3500,15500,
        """,
        "DATADIC": "FLDNAME,TEXT\nRID,Roster id\n",
    }
    for name, text in tables.items():
        write(tmp_path / f"{name}.csv", text)
    # The baseline is dated by its scan, ten days on. The second scan is too late to join m12.
    expected = """
    subject,age,diagnosis,sex,education,apoe4,scanner,mmse,ventricles,hippocampus,icv
    21,70.02875,CN,F,16,1,3T,29,31000,7100,1500000
    21,71.00068,MCI,F,16,1,,,,,
    21,71.91513,,F,16,1,3T,,,6900,1500000
    21,72,MCI,F,16,1,,,,,
    21,73.00205,Dementia,F,16,1,,,,,
    """
    cohort = read(tmp_path, "adni")
    assert_table(cohort, expected)
    assert counted(cohort, "people with no dated visit") == (1, 0, 0)
    assert counted(cohort, "rows with no age") == (0, 1, 0)


def test_aibl(tmp_path):
    tables = {
        "ptdemog": "RID,SITEID,VISCODE,PTGENDER,PTDOB\n3,1,bl,1,/1935\n",
        "apoeres": "RID,SITEID,VISCODE,APGEN1,APGEN2\n3,1,bl,4,4\n",
        "pdxconv": "RID,SITEID,VISCODE,DXCURREN\n3,1,bl,1\n3,1,m18,7\n3,1,m36,3\n",
        "mmse": """
        RID,SITEID,VISCODE,EXAMDATE,MMSCORE
        3,1,bl,07/01/2007,29
        3,1,m18,01/02/2009,-4
        3,1,m36,-4,22
        """,
        "registry": "RID,SITEID,VISCODE,EXAMDATE\n3,1,m36,07/01/2010\n3,1,m54,01/01/2012\n",
        "neurobat": "RID,SITEID,VISCODE,LIMMTOTAL,LDELTOTAL\n3,1,bl,14,12\n",
    }
    for name, text in tables.items():
        write(tmp_path / f"aibl_{name}.csv", text)
    expected = """
    subject,age,diagnosis,sex,apoe4,site,mmse,logical_memory_immediate,logical_memory_delayed
    3,72,CN,M,2,1,29,14,12
    3,73.50856,,M,2,1,,,
    3,75.00068,Dementia,M,2,1,22,,
    """
    assert_table(read(tmp_path, "aibl"), expected)


def test_nacc(tmp_path):
    text = """
    NACCID,NACCAGE,NACCFDYS,SEX,NACCSEX,EDUC,NACCNE4S,NACCUDSD,NACCMMSE,NACCMOCA,TRAILB,NACCIDEM,NACCDAYS,NACCDAGE
    NACC000011,88,0,2,2,99,9,1,30,-4,96,1,1461,93
    NACC000011,88,300,2,2,99,9,2,88,-4,996,1,1461,93
    NACC000011,90,730,2,2,99,9,3,97,24,300,1,1461,93
    NACC000011,92,1461,2,2,99,9,4,-4,99,-4,1,1461,93
    NACC000034,70,0,-4,1,12,1,8,26,88,80,0,730.5,888
    """
    expected = """
    subject,age,diagnosis,sex,education,apoe4,death_age,alive_age,mmse,moca,trailb
    NACC000011,88,CN,F,,,93,92,30,,96
    NACC000011,88.82136,CN,F,,,93,92,,,
    NACC000011,89.99863,MCI,F,,,93,92,,24,300
    NACC000011,92,Dementia,F,,,93,92,,,
    NACC000034,70,,M,12,1,,72,26,,80
    """
    path = write(tmp_path / "uds.csv", text)
    cohort = read(path, "nacc")
    assert_table(cohort, expected)
    assert counted(cohort, "no diagnosis") == (0, 0, 1)
    by_header = describe_source(path, measures=["NACCMMSE"]).cohort
    assert by_header.visits["naccmmse"].dropna().tolist() == [30, 26]


def test_adni_has_one_baseline_passed_scans_biomarkers_and_deaths(tmp_path):
    tables = {
        "PTDEMOG": "RID,VISCODE2,PTGENDER,PTDOB\n5,sc,1,1940-01-01\n6,sc,2,1940-01-01\n",
        "DXSUM": """
        RID,VISCODE2,EXAMDATE,DIAGNOSIS
        5,sc,2009-11-20,1
        5,bl,2010-01-01,2
        6,sc,2009-01-01,1
        6,bl,2010-01-01,1
        """,
        "FSX7": """
        RID,VISCODE2,EXAMDATE,FIELD_STRENGTH,FSVER,OVERALLQC,ST10CV,ST29SV,ST88SV
        5,scmri,2009-12-01,1.5T,7.4.1,,1500000,3000,3100
        5,scmri,2009-12-01,1.5T,7.4.1,Fail,1500000,100,100
        """,
        "FSX": """
        RID,VISCODE2,EXAMDATE,FLDSTRENG,VERSION,ST10CV,ST29SV,ST88SV
        5,scmri,2009-12-01,3,2016-08-01,1400000,2000,2100
        """,
        "AMY": "RID,VISCODE2,SCANDATE,qc_flag,CENTILOIDS\n5,bl,2009-12-20,2,-4\n6,bl,,0,90\n",
        "PLASMA": "RID,VISCODE2,VERSION,pT217_F,NfL_Q\n5,bl,2,0.4,-5\n6,bl,2,0.1,20\n",
        "ADVERSE": "RID,VISCODE2,AEHDTHDT\n5,m24,2012-xx-xx\n6,m06,\n",
        "REGISTRY": """
        RID,VISCODE2,EXAMDATE,RGSOURCE
        6,m24,2012-01-01,1
        6,m48,2014-01-01,3
        6,m60,2015-01-01,2
        """,
    }
    for name, text in tables.items():
        write(tmp_path / f"{name}.csv", text)
    expected = """
    subject,age,diagnosis,sex,scanner,death_age,alive_age,centiloids,hippocampus,icv,plasma_ptau217,plasma_nfl
    5,70.00137,MCI,M,1.5T / 7.4.1,72.49829,,-4,6100,1500000,0.4,
    6,69.00205,CN,F,,,74.00137,,,,,
    6,70.00137,CN,F,,,74.00137,,,,0.1,20
    """
    assert_table(read(tmp_path, "adni"), expected)


def test_a_visit_code_places_someone_whose_baseline_is_not_in_the_file(tmp_path):
    text = """
    RID,VISCODE,EXAMDATE,AGE,MMSE
    1,m24,2012-01-01,70,25
    1,m36,2013-04-01,70,24
    2,bl,2010-01-01,60,29
    """
    expected = "subject,age,mmse\n1,72,25\n1,73.24846,24\n2,60,29"
    assert_table(read(write(tmp_path / "d3.csv", text), "adnimerge"), expected)


def test_oasis2(tmp_path):
    text = """
    Subject ID,MRI ID,Group,Visit,MR Delay,M/F,Hand,Age,EDUC,SES,MMSE,CDR,eTIV,nWBV,ASF
    OAS2_9001,OAS2_9001_MR1,Converted,1,0,M,R,80,14,2,29,0,1500,0.731,1.170
    OAS2_9001,OAS2_9001_MR2,Converted,2,487,M,R,81,14,2,,0.5,1510,0.720,1.162
    OAS2_9001,OAS2_9001_MR3,Converted,3,1461,M,R,84,14,,21,1,1505,0.702,1.166
    """
    expected = """
    subject,age,diagnosis,sex,education,mmse,icv,nwbv
    OAS2_9001,80,CN,M,14,29,1500,0.731
    OAS2_9001,81.33333,MCI,M,14,,1510,0.720
    OAS2_9001,84,Dementia,M,14,21,1505,0.702
    """
    assert_table(read(write(tmp_path / "oasis.csv", text), "oasis2"), expected)


def test_oasis3(tmp_path):
    clinical = """
    OASISID,OASIS_session_label,days_to_visit,age at visit,MMSE,CDRSUM,CDRTOT,dx1
    OAS39001,OAS39001_UDSb4_d0000,0,65.2,29,0,0,Cognitively normal
    OAS39001,OAS39001_UDSb4_d0400,400,66.3,27,1.5,0.5,uncertain dementia
    """
    scans = """
    FS_FSDATA ID,Session,Subject,IntraCranialVol,Left-Hippocampus_volume,FS QC Status
    OAS39001_Freesurfer53_d0030,OAS39001_MR_d0030,OAS39001,1400000,3600,Passed
    OAS39001_Freesurfer53_d0380,OAS39001_MR_d0380,OAS39001,1400100,3500,Passed
    """
    write(tmp_path / "cdr.csv", clinical)
    write(tmp_path / "freesurfer.csv", scans)
    write(
        tmp_path / "demographics.csv",
        "OASISID,AgeatEntry,GENDER,EDUC,APOE\nOAS39001,65.2,2,12,34\n",
    )
    expected = """
    subject,age,diagnosis,sex,education,apoe4,mmse,cdrsb,icv,left_hippocampus_volume
    OAS39001,65.2,CN,F,12,1,29,0,,
    OAS39001,65.28214,,F,12,1,,,1400000,3600
    OAS39001,66.3,MCI,F,12,1,27,1.5,1400100,3500
    """
    assert_table(read(tmp_path, "oasis3"), expected)


def test_oasis3_keeps_one_sound_run_of_each_scan_and_excludes_an_impossible_age(tmp_path):
    tables = {
        "cdr": "OASISID,days_to_visit,age at visit,MMSE\nA,0,65,29\nA,-39000,-41.8,30\nB,0,70,28\n",
        "people": "OASISID,AgeatEntry,AgeatDeath\nA,65,68.5\nB,70,\n",
        "freesurfer": """
        Subject,MR_session,FS QC Status,version,IntraCranialVol
        A,A_MR_d0000,Passed,v5.0.0,1400000
        A,A_MR_d0000,Passed with edits,v5.3.0,1500000
        B,B_MR_d0000,Quarantined,v5.3.0,900
        """,
    }
    for name, text in tables.items():
        write(tmp_path / f"{name}.csv", text)
    cohort = read(tmp_path, "oasis3")
    expected = "subject,age,scanner,death_age,mmse,icv\nA,65,v5.3.0,68.5,29,1500000\nB,70,,,28,"
    assert_table(cohort, expected)
    assert counted(cohort, "FS QC Status") == counted(cohort, "impossible age") == (0, 1, 0)


def test_paquid(tmp_path):
    text = """
    "ID","MMSE","BVRT","age","agedem","dem","age_init","CEP","male"
    1,26,10,70,74.5,0,69,1,1
    2,28,NA,80,83,1,79,0,0
    2,20,7,83,83,1,79,0,0
    3,18,5,90,88,1,85,0,0
    """
    expected = """
    subject,age,diagnosis,sex,education,event_age,followup_age,mmse,bvrt
    1,70,CN,M,1,,74.5,26,10
    2,80,CN,F,0,83,,28,
    2,83,Dementia,F,0,83,,20,7
    3,90,Dementia,F,0,88,,18,5
    """
    assert_table(read(write(tmp_path / "paquid.csv", text), "paquid"), expected)


def test_paquid_without_its_outcome(tmp_path):
    cohort = read_file(write(tmp_path / "new.csv", "ID,MMSE,age,CEP,male\n9,25,77,1,0\n"))
    assert_table(cohort, "subject,age,sex,education,mmse\n9,77,F,1,25")


def test_bids(tmp_path):
    files = {
        "participants.tsv": "participant_id age sex diagnosis\nsub-01 70 f AD\nsub-02 80 m CN\n",
        "sub-01/sub-01_sessions.tsv": """
        session_id acq_time diagnosis
        ses-01 2010-01-01T09:30:00 CN
        ses-02 2014-01-01T14:00:00 AD
        """,
        "sub-02/sub-02_sessions.tsv": "session_id acq_time diagnosis\nses-01 2012-06-01 n/a\n",
        "phenotype/mmse.tsv": """
        participant_id session_id mmse
        sub-01 ses-01 29
        sub-01 02 21
        sub-02 ses-01 n/a
        """,
    }
    for name, text in files.items():
        path = write(tmp_path / name, text)
        path.write_text(path.read_text().replace(" ", "\t"))
    expected = """
    subject,age,diagnosis,sex,mmse
    sub-01,70,CN,F,29
    sub-01,74,Dementia,F,21
    sub-02,80,,M,
    """
    assert_table(read(tmp_path, "bids"), expected)


def test_a_wide_table_leaves_what_it_gives_once_a_person(tmp_path):
    text = """
    id,sex,apoe4,diagnosis,age_v1,age_v2,age_v11,ADAS13_v1,ADAS13_v2,ADAS13_v11
    a,F,1,Dementia,70,71,80,10,12,30
    b,M,0,CN,60,,,5,,
    """
    found = describe_source(write(tmp_path / "wide.csv", text))
    expected = "subject,age,sex,apoe4,adas13\na,70,F,1,10\na,71,F,1,12\na,80,F,1,30\nb,60,M,0,5"
    assert_table(found.cohort, expected)
    assert "once for each person" in found.left["diagnosis"]


def test_a_users_own_mapping(tmp_path):
    mapping = """
    columns:
      subject: Nr
      baseline_age: Alter
      months: Monat
      diagnosis: {from: Befund, labels: {gesund: CN, LKS: MCI, Demenz: Dementia, offen: null}}
      sex: {from: Geschlecht, labels: {1: M, 2: F}}
    measures:
      mmse: {from: MMST, missing: [99]}
    """
    text = "Nr;Alter;Monat;Befund;Geschlecht;MMST\n1;70;0;gesund;2;99\n1;70;18;lks;2;25\n"
    found = describe_source(
        write(tmp_path / "k.csv", text), str(write(tmp_path / "k.yml", mapping))
    )
    assert_table(found.cohort, "subject,age,diagnosis,sex,mmse\n1,70,CN,F,\n1,71.5,MCI,F,25")


def test_a_mapping_that_extends_another(tmp_path):
    visits = write(tmp_path / "v.csv", "subject,age,sex,mmse\na,70,2,88\na,71,2,25\n")
    assert {problem.column for problem in problems(visits)} == {"sex", "mmse"}
    mapping = """
    extends: canonical
    columns: {sex: {from: sex, labels: {1: M, 2: F}}}
    measures: {mmse: {from: mmse, missing: [88]}}
    """
    cohort = read_file(visits, str(write(tmp_path / "own.yml", mapping)))
    assert_table(cohort, "subject,age,sex,mmse\na,70,F,\na,71,F,25")


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        ("columns: {subjct: id}", "Did you mean 'subject'"),
        ("extends: adnimerg", "Did you mean 'adnimerge'"),
        ("columns: {subject: {form: id}}", "Did you mean 'from'"),
        ("columns: {subject: {from: id, missing: none}}", "subject.0.missing"),
        ("columns: [", "not valid YAML"),
        ("just words", "not a mapping file"),
        ("extends: canonical\ncolumns: {sex: {from: sex, labels: {1: man}}}", "sex under `labels`"),
        ("extends: canonical\ncolumns: {age: {from: age, pattern: '('}}", "regular expression"),
    ],
)
def test_a_wrong_mapping_is_explained(tmp_path, mapping, message):
    visits = write(tmp_path / "v.csv", "subject,age,sex\na,70,1\n")
    with pytest.raises(UserError, match=message):
        read_file(visits, str(write(tmp_path / "own.yml", mapping)))


def test_the_real_paquid_and_dallas_files(reference_data):
    paquid = read(reference_data / "paquid.csv", "paquid").visits
    assert (len(paquid), paquid["subject"].nunique()) == (2250, 500)
    assert paquid.dropna(subset="event_age")["subject"].nunique() == 128
    dallas = read(reference_data / "dlbs" / "participants.tsv", "dlbs").visits
    assert dallas["subject"].nunique() == 464
    first = dallas[dallas["subject"] == "sub-1003"]
    assert (first["age"].tolist(), first["mmse"].tolist()) == ([54, 58, 63], [28, 30, 28])
