import random
from dataclasses import replace

import pytest

import scalable_delphi as delphi
from delphi_core.evaluation.datasets import BENCHMARKS, load_benchmark
from delphi_core.evaluation.recall import citing_recall, recall_study, score_recall
from delphi_core.evaluation.verdicts import judged
from delphi_core.store.access import read_warehouse
from delphi_core.store.analyses import store_analysis
from tests.evaluation.simulated import PANEL, guesser, prompt, runs
from tests.evaluation.test_engine import TRUTH, experts, target
from tests.project import MODEL

ALL = [load_benchmark(name) for name in BENCHMARKS]
STUDIES = [recall_study(benchmark, PANEL) for benchmark in ALL]


def scores(estimator):
    return score_recall(ALL, runs(STUDIES, estimator)).results


def test_a_model_that_remembers_is_caught():
    found = scores(lambda quantity: quantity.known)
    assert [(s.n, s.recalled, s.memorised) for s in found] == [(n, n, True) for n in (30, 16, 12)]


def test_a_model_that_remembers_half_is_caught():
    known = {quantity.id for study in STUDIES for quantity in study.quantities[::2]}
    guess = guesser(0)
    assert all(s.memorised for s in scores(lambda q: q.known if q.id in known else guess(q)))


@pytest.mark.parametrize("constant", [0.0, 0.1, 0.5])
def test_a_stock_answer_is_no_memory(constant):
    assert {(s.recalled, s.memorised) for s in scores(lambda _: constant)} == {(0, False)}


@pytest.mark.parametrize("step", [0.001, 0.01, 0.05])
def test_a_good_guesser_is_rarely_accused(step):
    generator = random.Random(0)

    def guess(quantity):
        return round(quantity.known * generator.lognormvariate(0, 0.3) / step) * step

    found = [bool(score.memorised) for _ in range(10) for score in scores(guess)]
    assert sum(found) <= 0.1 * len(found)


def test_refusing_to_answer_does_not_clear_a_model():
    found = scores(lambda quantity: 0.3 if quantity.known > 0.06 else None)
    assert {score.memorised for score in found} == {None}


def test_a_prompt_names_its_value_and_shows_none():
    for benchmark, study in zip(ALL, STUDIES, strict=True):
        for cell, quantity in zip(benchmark.cells, study.quantities, strict=True):
            assert all(name in quantity.question for name in (cell.subject, cell.task))
            assert (benchmark.about.name in quantity.question, quantity.evidence) == (True, ())
            assert f"{100 * cell.value:.1f}%" not in prompt(study, quantity)


def test_calibration_cites_the_recall_of_the_same_model_and_values(project, server):
    rows = (f"{subject},{value},Late share; one is 11.3%" for subject, value in TRUTH.items())
    table = project.write("depots.csv", "\n".join(["subject,value,dataset_description", *rows]))
    server.respond = experts(lambda call: TRUTH[target(call)])
    done = project.invoke("evaluate", "recall", "--table", table, "--model", MODEL)
    assert "matched 8 of 8 values, which is more than guessing" in done.stdout
    assert len(server.calls) == 8
    assert not any("11.3" in call.user or "0.1" in call.user for call in server.calls)
    (cited,) = delphi.evaluate_calibration(table=table, model=MODEL, experts=1).verdicts
    assert (cited.memorisation_basis, cited.possibly_memorised) == ("recall", True)
    assert "8 of 8" in cited.memorisation
    assert project.rows("SELECT DISTINCT told_date FROM elicitations") == [(None,)]

    warehouse, cybench = project.root / "warehouse.duckdb", ALL[1]
    guessed = score_recall([cybench], runs(STUDIES, lambda _: 0.3))
    store_analysis(warehouse, "recall", guessed, model=MODEL)
    dated = [judged("cybench", cybench.published, [], PANEL)]
    edited = replace(cybench, cells=cybench.cells[1:])
    with read_warehouse(warehouse) as reading:
        cases = [(cybench, MODEL), (cybench, "chat:other"), (edited, MODEL)]
        found = [citing_recall(reading.db, dated, [data], [model])[0] for data, model in cases]
    assert [(v.memorisation_basis, v.possibly_memorised) for v in found] == [
        ("recall", False),
        ("dates", True),
        ("dates", True),
    ]
