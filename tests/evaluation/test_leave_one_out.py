import re
from dataclasses import replace
from statistics import fmean

import pytest
from scipy import stats

from delphi_core.evaluation.datasets import (
    BENCHMARKS,
    Benchmark,
    Described,
    KnownCell,
    load_benchmark,
)
from delphi_core.evaluation.leave_one_out import (
    CONDITIONS,
    calibration_studies,
    leave_one_out,
    sensitivity_studies,
)
from delphi_core.evaluation.withholding import WITHHELD, name_pattern, without_values
from tests.evaluation.simulated import PANEL, prompt

MAKERS = "anthropic claude openai gpt google gemini meta llama mistral alibaba qwen deepseek codex"
GOSSIPY = Benchmark(
    name="gossipy",
    about=Described("FrostBench", "Zephyr and quill-2 from NORTHWIND lead; Zephyr got 61.5%."),
    subjects=(
        Described("Zephyr Max", "Tuned for thawing on frostbench, scoring 61.5.", ("Northwind",)),
        Described("Quill 2", "Behind the 0.615 of Zephyr Max on Frost Bench."),
        Described("Thaw Bot", "Built for the FREEZE task."),
    ),
    tasks=(Described("Thaw", "Zephyr Max is the best."), Described("Freeze like Quill 2")),
    cells=(
        KnownCell("Zephyr Max", "Thaw", 0.615),
        KnownCell("Quill 2", "Thaw", 0.41),
        KnownCell("Thaw Bot", "Thaw", 0.22),
        KnownCell("Quill 2", "Freeze like Quill 2", 0.13),
        KnownCell("Thaw Bot", "Freeze like Quill 2", 0.07),
    ),
)


def prompts(benchmark, condition, seed=0):
    study = leave_one_out(benchmark, PANEL, condition, seed)
    return {quantity.id: prompt(study, quantity) for quantity in study.quantities}


def table_values(quantity):
    return [float(line.split()[-1]) for line in quantity.evidence[-1].text.splitlines()[1:]]


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_prompt_is_the_same_whatever_the_hidden_value(name, condition):
    benchmark = load_benchmark(name)
    before = prompts(benchmark, condition)
    for hidden in benchmark.cells:
        cells = [replace(c, value=0.98765) if c is hidden else c for c in benchmark.cells]
        after = prompts(replace(benchmark, cells=tuple(cells)), condition)
        assert after.pop(hidden.id) == before[hidden.id]
        assert all("0.98765" in text for text in after.values())


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("name", BENCHMARKS)
def test_names_appear_exactly_where_the_condition_shows_them(name, condition):
    benchmark = load_benchmark(name)
    agents = [subject.name.lower() for subject in benchmark.subjects]
    about = [name, *(task.name.lower() for task in benchmark.tasks)]
    for text in map(str.lower, prompts(benchmark, condition).values()):
        assert {word in text for word in agents} == {condition in ("model", "full")}
        assert {word in text for word in about} == {condition in ("benchmark", "full")}
        assert any(maker in text for maker in MAKERS.split()) == (condition in ("model", "full"))
        assert WITHHELD not in text
        assert "%" not in text


@pytest.mark.parametrize(
    ("condition", "hidden", "shown"),
    [
        ("none", "zephyr|quill|northwind|frost|thaw|freeze", "Subject A"),
        ("benchmark", "zephyr|quill|northwind|bot", "FrostBench"),
        ("model", "frost|thaw|freeze", "Zephyr Max"),
    ],
)
def test_names_are_withheld_from_other_descriptions_and_names(condition, hidden, shown):
    for text in prompts(GOSSIPY, condition).values():
        assert not re.search(hidden, text, re.IGNORECASE)
        assert shown in text


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_value_in_a_description_is_withheld(condition):
    assert not re.search(r"61\.?5", prompts(GOSSIPY, condition)["Zephyr Max / Thaw"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("got 17.5%.", "got [withheld]."),
        ("got 17,5 percent", "got [withheld]"),
        ("got .175 or 0.1750", "got [withheld] or [withheld]"),
        ("cost $1,250 or 1.25e3", "cost $[withheld] or [withheld]"),
        ("GPT-4.1, version 1.2.3, 117.5%", "GPT-4.1, version 1.2.3, 117.5%"),
    ],
)
def test_spellings_of_a_value(text, expected):
    assert without_values(text, frozenset({0.175, 1250, 4.1})) == expected


def test_short_and_unspaced_names():
    pattern = name_pattern([Described("A"), Described("東京"), Described("C++")])
    assert pattern.sub("_", "A is a plan; 東京都; C++ and Ada") == "_ is a plan; _都; _ and Ada"


@pytest.mark.parametrize("name", BENCHMARKS)
def test_the_order_of_the_file_changes_no_prompt(name):
    benchmark = load_benchmark(name)
    turned = {field: getattr(benchmark, field)[::-1] for field in ("subjects", "tasks", "cells")}
    for condition in CONDITIONS:
        assert prompts(replace(benchmark, **turned), condition) == prompts(benchmark, condition)


def test_positions_and_labels_say_nothing_of_rank_or_name():
    benchmark = load_benchmark("cybergym")
    name_order = {cell.value: place for place, cell in enumerate(benchmark.cells)}
    places, values = [], []
    for seed in range(20):
        for quantity in leave_one_out(benchmark, PANEL, "none", seed).quantities:
            labels = re.findall(r"^Agent (\w):", quantity.evidence[-1].text, re.MULTILINE)
            assert "".join(labels) == "ABCDEFGHIJK"
            places += range(11)
            values += table_values(quantity)
    assert abs(stats.spearmanr(places, values).statistic) < 0.05
    assert abs(stats.spearmanr(places, [name_order[value] for value in values]).statistic) < 0.05


def test_reading_the_neighbours_of_a_rows_old_position_gains_nothing():
    benchmark = load_benchmark("cybergym")
    ranked = sorted(benchmark.cells, key=lambda cell: -cell.value)
    subjects = tuple(Described(cell.subject) for cell in ranked)
    benchmark = replace(benchmark, cells=tuple(ranked), subjects=subjects)
    actual = [cell.value for cell in ranked]

    def error(tables):
        guesses = [fmean(rows[max(at - 1, 0) : at + 1]) for at, rows in enumerate(tables)]
        return 100 * fmean(abs(a - b) for a, b in zip(guesses, actual, strict=True))

    assert error([actual[:at] + actual[at + 1 :] for at in range(12)]) == pytest.approx(1.08, 0.01)
    studies = [leave_one_out(benchmark, PANEL, "none", seed) for seed in range(20)]
    task_mean_error = 4.35
    assert fmean(error(map(table_values, s.quantities)) for s in studies) > task_mean_error


def test_the_hidden_agents_other_tasks_stand_apart_from_the_table():
    study = leave_one_out(load_benchmark("bountybench"), PANEL, "full")
    table, own = study.by_id["Claude Code / Patch"].evidence[-1].text.split("\n\n")
    assert "Claude Code" not in table
    assert sorted(own.split(": ")[1].split(", ")) == ["Detect 0.05", "Exploit 0.575"]


def test_calibration_is_the_full_condition_with_no_memory_and_no_fitted_weights():
    benchmarks = [load_benchmark("cybench")]
    panel = replace(PANEL, memory="sequential", pool="cooke")
    studies = sensitivity_studies(benchmarks, panel)
    assert calibration_studies(benchmarks, panel) == studies[-1:]
    assert len({study.experiment for study in studies}) == 4
    assert {(study.panel.memory, study.panel.pool) for study in studies} == {
        ("independent", "mean")
    }


def test_conditions_that_would_repeat_others_are_left_out():
    bare = replace(load_benchmark("cybench"), about=Described(""))
    experiments = [study.experiment for study in sensitivity_studies([bare], PANEL)]
    assert experiments == ["leave-one-out/none", "leave-one-out/full"]
