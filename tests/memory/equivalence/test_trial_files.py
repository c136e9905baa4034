import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from trajecta.errors import UserError
from trajecta.memory.equivalence import AgentSettings, load_protocol
from trajecta.memory.equivalence.recording import simulate_responses
from trajecta.memory.equivalence.trial_files import read_trials

DEVANY = load_protocol("devany")
MADE = simulate_responses(AgentSettings(protocol="devany", agents=3, beta_h=0.5))
TABLE = MADE.table()
PYMTS_HEADER = (
    "Total_Trial;Block;Block_Trial;Accuracy;Total_Correct;Sample;Sample_Sound;Comps;Selcted_Comp;"
    "Time_Click_Sample;Time_Click_Comp;Time_Trial"
)


def assert_reads_as_made(*sources, **options):
    responses, notes = read_trials(sources, DEVANY, **options)
    for name in "ids", "starts", "stages", "samples", "comparisons", "choices", "feedback":
        assert_array_equal(getattr(responses, name), getattr(MADE, name), name)
    return responses, notes


def changed(column, value, row=4):
    table = TABLE.astype(str)
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE[["participant", "stage", "sample", "comparisons", "choice"]],
        TABLE.sort_values(["sample", "participant"]),
        TABLE.rename(columns=str.upper).rename(columns={"PARTICIPANT": "Subject ID"}),
        TABLE.assign(comparisons=TABLE["comparisons"].str.lower().str.replace(" ", ", ")),
        TABLE.assign(feedback=TABLE["feedback"].map({1: "Yes", 0: "no"})),
        TABLE.assign(stage=MADE.stages + 1),
        TABLE.assign(trial=TABLE["trial"].map("{:.2E}".format)),
        pd.concat([TABLE[:9], pd.DataFrame([TABLE.columns], columns=TABLE.columns), TABLE[9:]]),
        TABLE.assign(correct=TABLE["correct"].map({1: "Correct", 0: "Incorrect"})),
        TABLE.drop(columns="comparisons").assign(
            **{f"Comparison {at + 1}": TABLE["comparisons"].str.split().str[at] for at in range(3)}
        ),
    ],
    ids=[
        "written",
        "least",
        "sorted",
        "headers",
        "typed",
        "words",
        "numbered",
        "exponents",
        "pasted",
        "marks",
        "apart",
    ],
)
def test_the_plain_layout(table, tmp_path):
    table.to_csv(tmp_path / "trials.csv", sep=";", index=False)
    assert_reads_as_made(tmp_path / "trials.csv")
    assert_reads_as_made(table)


def test_a_folder_from_pymts(tmp_path):
    for name, trials in TABLE.assign(stage=MADE.stages).groupby("participant"):
        lines = ["sep=;", f"Participant;{name}", "Experimenter;E", "Date;2024-05-01 10:00:00.1", ""]
        lines.append(PYMTS_HEADER)
        for row in trials.itertuples():
            shown = [f"{each}.png" for each in reversed(row.comparisons.split())]
            spoken = row.sample.startswith("A")
            sample = f"['blank.png'];{row.sample}.wav" if spoken else f"['{row.sample}.png'];n"
            lines.append(
                f"{row.trial};part_{row.stage};1;{row.correct};1;{sample};{shown};"
                f"{row.choice}.png;0.5;1.25;2.0"
            )
        (tmp_path / f"{name}.csv").write_bytes("\r\n".join([*lines, ""]).encode())
    (tmp_path / "groups.csv").write_text("id,group\nagent_1,old\nagent_2,Old\nagent_3,young\n")
    responses, notes = assert_reads_as_made(tmp_path, groups=tmp_path / "groups.csv")
    assert responses.groups.tolist() == ["old", "old", "young"]
    assert "'part_0' as A1B1" in notes[0]
    assert "'part_7' as test" in notes[0]


def test_missing_rows_are_noted():
    assert "skip for agent_1." in read_trials([TABLE.drop(4)], DEVANY)[1][0]
    skipped = TABLE[(MADE.participants != 1) | (MADE.stages != 2)].drop(columns="trial")
    assert "stage is missing for agent_2." in read_trials([skipped], DEVANY)[1][0]
    assert not read_trials([TABLE[MADE.stages < 3]], DEVANY)[1]


def test_a_pretest_is_not_taken_for_training():
    pretest = TABLE[:2].assign(stage="Pretest")
    table = pd.concat([pretest, TABLE]).drop(columns=["trial", "feedback"])
    with pytest.raises(UserError, match=r"'Pretest'.*is not a stage of devany"):
        read_trials([table], DEVANY)
    stages = [{"name": "pretest", "trials_per_pair": {"AB": 1}, "test": True}]
    protocol = DEVANY.with_test().model_dump()
    protocol = load_protocol(protocol | {"stages": stages + protocol["stages"]})
    responses, _ = read_trials([table], protocol)
    assert responses.is_test[:3].tolist() == [True, True, False]


def test_any_labels_after_the_training_are_the_test():
    symmetry = MADE.is_test & TABLE["comparisons"].str.startswith("A")
    assert_reads_as_made(TABLE.assign(stage=TABLE["stage"].mask(symmetry, "symmetry")))


def test_an_empty_choice_is_no_response():
    responses, _ = read_trials([changed("choice", "").drop(columns="correct")], DEVANY)
    assert responses.choices[3:6].tolist() == [MADE.choices[3], -1, MADE.choices[5]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed("sample", "Z9"), r"column sample, row 6 \('Z9'\): is not among the stimuli"),
        (changed("comparisons", "B1 B7"), "row 6 .* has one that is not among the stimuli"),
        (changed("comparisons", "B1 C2"), "of one category"),
        (changed("choice", "C1"), "was not shown"),
        (changed("choice", "timeout"), "For no response, leave it empty"),
        (changed("participant", ""), "row 6 .* is empty"),
        (changed("participant", "Agent_1"), "only in case"),
        (changed("trial", "1"), "repeats a trial number"),
        (changed("stage", "A1C1"), "does not train this trial's pair"),
        (changed("feedback", "often"), "is not 1 or 0"),
        (TABLE.assign(feedback=1), "is a test in the protocol, but these trials had feedback"),
        (TABLE.assign(feedback=TABLE["feedback"] * TABLE["correct"]), "seems to record the reward"),
        (
            TABLE.assign(comp1=TABLE["choice"]).drop(columns="comparisons"),
            "has no column comparisons",
        ),
        (TABLE[MADE.is_test], "Every trial is a test"),
        (TABLE.assign(correct=1), "disagrees with the stimuli's names"),
        (TABLE.assign(group=TABLE["sample"]), "is in two groups"),
        (TABLE.drop(columns="choice"), "has no column choice"),
        (TABLE.drop(columns="participant"), "has no column participant"),
        (TABLE.drop(columns="trial").sort_values("sample"), "returns to an earlier stage"),
        (TABLE[:0], "no trials to fit"),
        (pd.DataFrame({"age": [70]}), "has no column participant or stage"),
    ],
)
def test_mistakes_are_named(table, message):
    with pytest.raises(UserError, match=message):
        read_trials([table], DEVANY)


def test_reduced_feedback_needs_its_column():
    stages = [{"trials_per_pair": {"AB": 9}}, {"trials_per_pair": {"AB": 9}, "feedback": 0.5}]
    protocol = load_protocol({"classes": 2, "categories": ["A", "B"], "stages": stages})
    made = simulate_responses(AgentSettings(protocol=protocol, agents=2))
    assert_array_equal(read_trials([made.table()], protocol)[0].feedback, made.feedback)
    with pytest.raises(UserError, match="Add a column `feedback`"):
        read_trials([made.table().drop(columns="feedback")], protocol)
