"""One cohort, written in each layout that other tools export, always reads back."""

import csv
import io
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from openpyxl import Workbook

from tests.reading.studies import assert_flow_adds_up, assert_table, plain, problems, write
from trajecta.reading import describe_source, read_file

BORN = date(1935, 7, 1)
PERSONAL = ["subject", "sex", "education"]
REPEATED = ["age", "diagnosis", "mmse", "fluency"]


def made_up(seed):
    rng = np.random.default_rng(seed)
    rows = []
    for person in range(rng.integers(3, 12)):
        sex, education = rng.choice(["F", "M"]), rng.integers(6, 21)
        days = rng.integers(22_000, 28_000) + rng.integers(200, 900, 3).cumsum()
        for day in days[: 3 if person == 0 else rng.integers(1, 4)]:
            diagnosis = rng.choice(["CN", "MCI", "Dementia"])
            mmse = np.nan if rng.random() < 0.2 and person else rng.integers(10, 31)
            fluency = rng.uniform(5, 40)
            rows.append((str(100 + person), day / 365.25, diagnosis, sex, education, mmse, fluency))
    names = ["subject", "age", "diagnosis", "sex", "education", "mmse", "fluency"]
    return pd.DataFrame(rows, columns=names).astype({"education": float, "mmse": float})


def dates(table):
    return [BORN + timedelta(round(age * 365.25)) for age in table["age"]]


def waves(table):
    return table.groupby("subject").cumcount()


def wide(table, header):
    spread = table.assign(wave=waves(table)).pivot(index=PERSONAL, columns="wave", values=REPEATED)
    spread.columns = [header(name, wave) for name, wave in spread.columns]
    return spread.reset_index()


def as_csv(table, **options):
    return table.to_csv(**{"index": False} | options).encode()


def redcap(table, repeating):
    key = "redcap_repeat_instance" if repeating else "redcap_event_name"
    codes = waves(table) + 1 if repeating else waves(table).map("visit_{}_arm_1".format)
    visits = table[["subject", *REPEATED[1:]]].assign(visit_date=dates(table), **{key: codes})
    forms = [table[PERSONAL].drop_duplicates().assign(dob=BORN), visits]
    if not repeating:  # then fluency is on a repeating form of its own, which has no date
        forms[0][key] = "enrolment_arm_1"
        fluency = visits[["subject", key, "fluency"]].assign(redcap_repeat_instance=1)
        forms[1:] = visits.drop(columns="fluency"), fluency
    rows = pd.concat(forms, ignore_index=True).rename(columns={"subject": "record_id"})
    return as_csv(rows.assign(tests_complete=rows.index % 3))


def uk_biobank(table, ending, start=""):
    fields = {"age": 21003, "diagnosis": 1, "mmse": 2, "fluency": 3}
    spread = wide(table, lambda name, wave: start + ending.format(fields[name], (0, 2, 3)[wave]))
    age, dx, mmse, fluency = (ending.split("{}")[0] + str(field) for field in fields.values())
    mapping = f"""
    columns: {{subject: eid, age: "{age}", diagnosis: "{dx}", sex: sex, education: education}}
    measures: {{mmse: "{mmse}", fluency: "{fluency}"}}
    """
    return as_csv(spread.rename(columns={"subject": f"{start}eid"})), mapping


def merged_cells(table):
    book = Workbook()
    book.active.append(list(table))
    for row in table.astype(object).where(table.notna(), "#NULL!").to_numpy().tolist():
        book.active.append(row)
    for rows in table.groupby("subject").indices.values():
        for letter in "ADE":
            book.active.merge_cells(f"{letter}{rows[0] + 2}:{letter}{rows[-1] + 2}")
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def row_names(table, separator):
    options = {"sep": separator, "na_rep": "NA", "quoting": csv.QUOTE_NONNUMERIC}
    return as_csv(
        table.set_axis(map(str, table.index + 1)), index=True, index_label=False, **options
    )


def statistical(table, folder, kind):
    labels = {"sex": {1: "Male", 2: "Female"}, "diagnosis": {1: "Normal", 2: "MCI", 3: "Dementia"}}
    coded = table.drop(columns="age").assign(
        subject=table["subject"].astype(float),
        sex=table["sex"].map({"M": 1, "F": 2}),
        diagnosis=table["diagnosis"].map({"CN": 1, "MCI": 2, "Dementia": 3}),
        dob=BORN,
        date=dates(table),
    )
    path = folder / f"visits.{kind}"
    if kind == "sav":
        coded["mmse"] = coded["mmse"].fillna(-7)
        pyreadstat.write_sav(
            coded, path, variable_value_labels=labels, missing_ranges={"mmse": [-7]}
        )
    elif kind == "dta":
        coded["mmse"] = coded["mmse"].fillna(98).astype(int)
        labels |= {"mmse": {98: "98. Refused"}, "sex": {1: "1.male", 2: "2. female"}}
        pyreadstat.write_dta(coded, path, variable_value_labels=labels)
    else:
        pyreadstat.write_xport(coded.assign(sex=table["sex"], diagnosis=table["diagnosis"]), path)
    return path


def day_counts(table):
    born, seen = (
        [(day - date(1960, 1, 1)).days for day in each] for each in ([BORN], dates(table))
    )
    return as_csv(table.drop(columns="age").assign(dob=born[0], date=seen)), "date_origin: sas"


def since_baseline(table):
    people = table.groupby("subject")["age"]
    first, last = people.transform("first"), people.transform("last")
    return as_csv(table.assign(age=first, years=last - first + 1, year=table["age"] - first))


def date_parts(table):
    parts = {
        part: [getattr(day, part) for day in dates(table)] for part in ("year", "month", "day")
    }
    return as_csv(table.drop(columns="age").assign(birth_year=BORN.year, **parts))


def baseline_age_and_months(table):
    first = table.groupby("subject")["age"].transform("first")
    spread = wide(
        table.assign(age=(table["age"] - first) * 12),
        lambda name, wave: name.replace("age", "months") + f"_fu{wave}" * bool(wave),
    )
    return as_csv(spread.drop(columns="months").assign(age=first.drop_duplicates().to_numpy()))


def two_header_rows(table):
    spread = wide(table, "{}|Visit {}".format)
    spread = spread[sorted(spread, key=lambda name: name.partition("|")[2])]
    names, _, groups = zip(*(name.partition("|") for name in spread), strict=True)
    above = pd.Series(groups).mask(pd.Series(groups).duplicated(), "")
    return f"{','.join(above)}\n".encode() + as_csv(spread, header=names)


def beside_a_hidden_sheet(table):
    with pd.ExcelWriter(saved := io.BytesIO()) as book:
        table.to_excel(book, sheet_name="Visits", index=False)
        table.assign(subject="gone").to_excel(book, sheet_name="Excluded", index=False)
        book.sheets["Excluded"].sheet_state = "hidden"
    return saved.getvalue()


def one_row_a_test(table):
    rows = table.melt([*PERSONAL, "age", "diagnosis"], ["mmse", "fluency"], "test", "value")
    entries = (f"{name}: {{from: value, where: {{test: [{name}]}}}}" for name in REPEATED[2:])
    return as_csv(rows), f"measures: {{{', '.join(entries)}}}"


LAYOUTS = {
    "an unfamiliar wave first": lambda t, _: as_csv(wide(t, lambda n, w: f"r{10**w}{n}")),
    "REDCap's events, spread": lambda table, _: as_csv(wide(table, "year_{1}_arm_1.{0}".format)),
    "age at a wave": lambda t, _: as_csv(wide(t, lambda n, w: f"{n}{'_at' * (n == 'age')}_v{w}")),
    "two header rows": lambda table, _: two_header_rows(table),
    "a hidden sheet": lambda table, _: beside_a_hidden_sheet(table),
    "exports end to end": lambda table, _: as_csv(table[:4]) + as_csv(table[4:]),
    "one row a test": lambda table, _: one_row_a_test(table),
    "UK Biobank in R": lambda table, _: uk_biobank(table, "{}.{}.0", "f."),
    "UK Biobank in Stata": lambda table, _: uk_biobank(table, "{}_{}_0", "n_"),
    "a DataFrame": lambda table, _: table.sample(frac=1, random_state=0),
    "a DataFrame's index": lambda table, _: table.set_index(["subject", "age"]),
    "a wide DataFrame": lambda table, _: wide(table, "{}.w{}".format),
    "no first ending": lambda t, _: as_csv(wide(t, lambda n, w: n + f"_{w + 1}" * bool(w))),
    "a repeated header": lambda t, _: as_csv(wide(t, lambda n, w: n + f".{w}" * bool(w))),
    "R's merges": lambda t, _: as_csv(wide(t, lambda name, wave: f"{name}.{'xyz'[wave]}")),
    "in words": lambda table, _: as_csv(wide(table, "{} at visit {}".format)),
    "the wave first": lambda table, _: as_csv(wide(table, "V{1}_{0}".format)),
    "baseline and months": lambda table, _: baseline_age_and_months(table),
    "REDCap's events": lambda table, _: redcap(table, repeating=False),
    "REDCap's instances": lambda table, _: redcap(table, repeating=True),
    "UK Biobank's Showcase": lambda table, _: uk_biobank(table, "{}-{}.0"),
    "UK Biobank's platform": lambda table, _: uk_biobank(table, "p{}_i{}"),
    "merged cells": lambda table, _: merged_cells(table),
    "R's write.table": lambda table, _: row_names(table, " "),
    "R's row names and tabs": lambda table, _: row_names(table, "\t"),
    "Stata's marks": lambda table, _: as_csv(table, na_rep=".c"),
    "SPSS": lambda table, folder: statistical(table, folder, "sav"),
    "Stata": lambda table, folder: statistical(table, folder, "dta"),
    "SAS transport": lambda table, folder: statistical(table, folder, "xpt"),
    "SAS's counts of days": lambda table, _: day_counts(table),
    "follow-up beside time": lambda table, _: since_baseline(table),
    "year, month and day": lambda table, _: date_parts(table),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_cohort_reads_back(tmp_path, layout):
    for seed in range(6):
        table = made_up(seed)
        written = LAYOUTS[layout](table, tmp_path)
        visits, mapping = written if isinstance(written, tuple) else (written, None)
        format = mapping and str(write(tmp_path / "own.yml", mapping))
        cohort = describe_source(visits, format).cohort
        pd.testing.assert_frame_equal(plain(cohort.visits), plain(table), check_like=True)
        assert_flow_adds_up(cohort)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,age,mmse,mmse_2,mmse_3\na,70,29,27,25", "mmse_2, mmse_3 look like visits"),
        ("id,age,grip_bl,grip_m12\na,70,29,27", "grip_m12 look like visits"),
        ("id,age_1,age_2,mmse_1,mmse_2,mmse_3\na,70,71,29,27,25", "mmse_3 look like visits"),
        ("id,age,time,grip\na,70,0,30\na,70,1,28\na,70,2,25", "name the column of their times"),
        ("id,age,mmse,age_b,mmse_b\na,70,29,72,25", "age_b, mmse_b look like visits"),
        ("id,age,mmse_pre,mmse_post\na,70,29,25", "mmse_post look like visits"),
        ("id,age,visit,mmse\na,70,1,29\na,70,2,29", "their visits would be merged"),
        ("id,age_w1,age_w2,mmse_1,mmse_2\na,70,71,29,27", "mmse_1, mmse_2 look like visits"),
        ("id,age_bl,followup_months,mmse\na,70,0,29\na,70,12,25", "`years` or `months`"),
        ("id,dob,followup_date,mmse\na,1940,2010-01-01,29", "`years` or `months`"),
        ("id,age,date\na,70,2010-01-01\na,61,2011-01-01", "ages and times disagree"),
        ("id,age,hippocampus\na,70,7000\na,71,6.9", "mix units"),
        ("id,age,test,score\na,70,x,9\na,71,y,2\nb,70,x,8\nb,71,y,1", "where: {test: [MMSE]}"),
        (
            "id,dob,visit_date,mmse_date,mmse\na,1940,2010-01-01,,\na,,,2010-01-02,29",
            "{from: [visit_date, mmse_date]}",
        ),
        ("id,age,event_age\na,70,4.5", "`event_years`"),
        ("id,age\n1.23457E+11,70", "a spreadsheet has rounded"),
        ("id,age,grip\na,0,30\na,1.5,28", "ages under 18"),
        ("id,birth_year,date\na,1935,20148", "`date_origin`"),
        ("id,date,mmse\na,2015-01-01,29", "add the column birth_date"),
        ("RID,AGE,Years_bl,MMSE\n1,70,0,29\n2,,0,28\n3,,0,27", "no age for 2 of its 3 rows"),
        ("id,age,mmse\n1,70,28,5\n2,71,27,5", "stray separator"),
    ],
)
def test_a_reading_that_would_lose_much_is_a_question(text, message):
    (problem,) = problems(text.encode())
    assert message in str(problem)


def test_follow_ups_without_times_are_refused_for_scoring_too(tmp_path):
    text = b"id,age,mmse,mmse_2\na,70,29,20"
    with pytest.raises(ValueError, match="mmse_2 look like visits"):
        read_file(text, measures=["mmse"])
    cohort = read_file(text, str(write(tmp_path / "own.yml", "wide: false")), measures=["mmse"])
    assert_table(cohort, "subject,age,mmse\na,70,29")


@pytest.mark.parametrize(
    "extra",
    [
        "age2",
        "fu_age,fu_status",
        "age_bl,mmse_bl",
        "day",
        "abeta40,abeta42",
        "mmse_1,mmse_2,mmse_3,mmse_4,mmse_5",
    ],
)
def test_numbered_columns_of_a_long_table_are_not_waves(extra):
    cells = ",".join(["Mon" if extra == "day" else "1"] * len(extra.split(",")))
    cohort = describe_source(f"id,age,mmse,{extra}\na,70,29,{cells}".encode()).cohort
    assert_table(cohort, "subject,age,mmse\na,70,29")


def test_a_wide_tables_summary_of_its_waves_fills_none_of_them():
    text = b"id,dx,age_1,age_2,age_3,dx_1,dx_2\na,AD,70,71,72,CN,MCI"
    assert read_file(text).labels("diagnosis").tolist() == ["CN", "MCI", ""]


def test_a_dates_calendar_year_is_kept():
    cohort = read_file(b"id,age,date\na,70,1969-12-31\na,71,\na,72,1972-01-01")
    np.testing.assert_array_equal(cohort.numbers("year"), [1969, np.nan, 1972])


def test_true_and_false_are_1_and_0():
    cohort = read_file(b"id,age,falls\na,70,FALSE\na,71,True")
    assert_table(cohort, "subject,age,falls\na,70,0\na,71,1")


def test_a_dataframes_types():
    frame = pd.DataFrame(
        {
            "id": [123456789012.0, 123456789012.0],
            "age": np.array([70.1, 71.1], np.float32),
            "abeta": [650, "<200"],
            "mmse": pd.array([29, None], "Int64"),
            "dx": pd.Categorical(["CN", None]),
        }
    )
    visits = plain(read_file(frame).visits).fillna({"diagnosis": "", "mmse": -1})
    assert visits.to_numpy().tolist() == [
        ["123456789012", 70.1, "CN", 650, 29],
        ["123456789012", 71.1, "", 200, -1],
    ]


def test_a_damaged_spss_file_is_explained():
    assert "damaged SPSS" in str(problems(b"$FL2 cut short")[0])


def test_rows_are_filtered_and_counted(tmp_path):
    text = b"id,age,QC,arm,grip\na,70,ok,1,30\na,71,FAILED,1,2\na,72,,,28\nb,70,ok,2,20"
    mapping = write(tmp_path / "own.yml", "exclude_rows: {qc: failed}\nkeep_rows: {arm: [1]}")
    assert_table(describe_source(text, str(mapping)).cohort, "subject,age,grip\na,70,30\na,72,28")
    write(mapping, "exclude_rows: {quality: failed}")
    assert "no column quality" in str(problems(text, str(mapping))[0])


def test_a_wave_may_stand_inside_a_name():
    cohort = read_file(b"id,age_w1,age_w2,ravlt_w1_total,ravlt_w2_total\na,70,71,40,35")
    assert_table(cohort, "subject,age,ravlt_total\na,70,40\na,71,35")


def test_a_table_of_follow_ups_without_times_is_not_dropped(tmp_path):
    write(tmp_path / "baseline.csv", "id,age,mmse\na,70,29")
    write(tmp_path / "later.csv", "id,mmse\na,25")
    (problem,) = problems(tmp_path)
    assert problem.file.endswith("later.csv")
    assert "has no age" in problem.message


def test_ids_that_two_sites_share_are_refused_until_joined_with_the_site():
    rows = (
        f"{n},{site},{age},{sex}"
        for n in range(3)
        for site, age, sex in [("x", 70, "F"), ("y", 75, "M")]
    )
    text = "\n".join(["id,site,age,sex", *rows]).encode()
    assert "two sexes for 3 of its 3 ids" in str(problems(text)[0])
    cohort = read_file(text, {"columns": {"subject": {"from": ["site", "id"], "combine": "join"}}})
    assert cohort.visits["subject"].nunique() == 6
    assert cohort.labels("site").tolist() == [*"xxxyyy"]


def test_a_row_for_a_death_is_read_as_its_refusal_advises():
    columns = {
        "diagnosis": {"from": "dx", "labels": {"Dead": None}},
        "death_age": {"from": "age", "where": {"dx": ["Dead"]}},
    }
    cohort = read_file(b"id,age,dx\na,70,CN\na,72,Dead", {"columns": columns})
    assert_table(cohort, "subject,age,diagnosis,death_age\na,70,CN,72\na,72,,72")


def test_none_is_a_stage_or_a_category_but_no_number_or_id():
    text = b"id,age,dx,alcohol,mmse\na,70,None,None,None\na,71,Mild,Daily,25"
    visits = read_file(text, stages=["None", "Mild"], covariates=["alcohol"]).visits
    assert visits.loc[0, ["diagnosis", "alcohol"]].tolist() == ["None", "None"]
    assert visits["mmse"].isna().tolist() == [True, False]
    assert "has no id" in str(problems(b"id,age\na,70\nNone,71")[0])


def test_a_genotype_gives_apoe4_and_a_volume_of_zero_is_a_failed_scan():
    text = b"id,age,APOE,hippocampus,wmh_volume\na,70,e3/e4,0,0\nb,70,44,6000,3\nc,70,2/3,7000,0"
    expected = "subject,age,apoe4,hippocampus,wmh_volume\na,70,1,,0\nb,70,2,6000,3\nc,70,0,7000,0"
    assert_table(read_file(text), expected)


def test_uk_biobanks_month_of_birth_gives_exact_ages():
    header = "eid,p34,p52,p21003_i0,p53_i0".replace("p", "participant.p")
    cohort = read_file(f"participant.{header}\n1,1940,2,68,2008-11-15".encode())
    np.testing.assert_allclose(cohort.numbers("age"), [68.75], atol=0.01)


def test_a_capped_age_is_a_question_and_then_follows_the_clock():
    text = b"id,age,years\na,88,0\na,90+,5"
    assert "'90+' under `missing`" in str(problems(text)[0])
    assert_table(read_file(text, {"missing": ["90+"]}), "subject,age\na,88\na,93")


def test_columns_that_are_left_out_stop_nothing():
    text = b"Study,Export,,,,\nid,age,mmse,notes,notes,APOE\na,70,29,tired,late,1\na,71,28,,ill,1"
    found = describe_source(text)
    assert_table(found.cohort, "subject,age,mmse\na,70,29\na,71,28")
    assert (set(found.left), found.candidates) == ({"notes", "APOE"}, ("APOE",))
    asked = describe_source(text, measures=["apoe"])
    assert (asked.cohort.measures, "APOE" in asked.left) == (("apoe",), False)
