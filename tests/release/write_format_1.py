"""Wrote format-1.tar.xz: four studies, with the journal and warehouse that 3045185 made of them.

Only that commit may write it. Copy this folder into a checkout of it, and there run
`python -m tests.release.write_format_1`.
"""

import io
import os
import shutil
import tarfile
from pathlib import Path

from matplotlib.figure import Figure

import scalable_delphi as delphi
from tests.loopback import Failure, Reply
from tests.project import ROLES, Project, question
from tests.release.archive import ARCHIVE
from tests.release.fixed_server import fixed_server, steady

# The journal records where each study lies.
FOLDER = Path("/tmp/delphi-format-1")
JUDGEMENTS = "quantity,expert,round,low,estimate,high,rationale\n"
NEW_EVIDENCE = "Will ransom happen?\n  evidence:\n  - backups.md\n"
SEEDS = {f"seed_{number}": 19 + 2 * number for number in range(6)}


def pdf(text):
    figure, content = Figure(), io.BytesIO()
    figure.text(0.1, 0.5, text)
    figure.savefig(content, format="pdf")
    return content.getvalue()


def days(name, **keys):
    return {"id": name, "question": f"How many days will {name} take?", "unit": "days", **keys}


def hospital(project, server):
    first_replies = {
        ("Will breach happen?", ROLES[0]): "I would rather write an essay.",
        ("Will breach happen?", ROLES[1]): Reply('{"rationale": "The', "truncated"),
        ("Will breach happen?", ROLES[2]): Reply('{"rationale": "The', "aborted"),
        ("Is bolt breached?", ROLES[2]): Reply(ending="refused"),
    }
    server.respond = lambda call: first_replies.pop((call.question, call.role), steady(call))
    project.write("drill.pdf", pdf("In the drill, 12 of 200 staff gave away a login."))
    project.write("backups.md", "Backups are tested once a year.\n")
    project.write("suppliers.csv", "supplier,tier\nacme,1\nbolt,2\n")
    project.write("prior.csv", JUDGEMENTS + "outage,analyst-2,1,10,20,40,Last year's view.\n")
    project.write(
        "overrides.csv",
        "quantity,low,estimate,high,by,reason,expires\n"
        "ransom,0.5,0.6,0.7,risk owner,The audit found more,2999-01-01\n",
    )
    project.study(
        [
            question("breach", evidence=["drill.pdf", "backups.md"]),
            question("breach_with_ai", relative_to="breach"),
            question("ransom"),
            question("second_ransom", relative_to="ransom"),
            days("outage", scale="log", evidence=["backups.md"]),
            {"id": "daily_cost", "unit": "USD", "given": {"min": 1e4, "mode": 5e4, "max": 2e5}},
            {
                "id": "supplier_{supplier}",
                "for_each": "suppliers.csv",
                "question": "Is {supplier} breached?",
            },
            question("flood"),
        ],
        {"model": ["chat:one", "chat:two"], "size": 3, "humans": "people.csv"},
        file="hospital.yaml",
        name="hospital",
        context="A regional hospital, over the next twelve months.",
        prior="prior.csv",
        overrides="overrides.csv",
        scenarios=[{"name": "offline", "quantities": ["outage"], "assume": "Backups are offline."}],
        risk={
            "outputs": {"loss": "bernoulli(breach * ransom) * outage * daily_cost"},
            "decision": {"options": {"accept": "loss", "insure": "250000"}},
        },
    )
    project.write("people.csv", JUDGEMENTS + "breach,analyst-1,1,0.5,0.8,0.9,Untested backups.\n")
    assert delphi.run("hospital.yaml").ok

    # The person's edit copies the first round's replies. The evidence and the removal add history.
    project.write("people.csv", JUDGEMENTS + "breach,analyst-1,1,0.4,0.7,0.9,Untested backups.\n")
    assert delphi.run("hospital.yaml").ok
    study = project.root / "hospital.yaml"
    study.write_text(study.read_text().replace("- id: flood\n  question: Will flood happen?\n", ""))
    study.write_text(study.read_text().replace("Will ransom happen?\n", NEW_EVIDENCE))
    assert delphi.run("hospital.yaml").removed == ("flood",)
    delphi.risk("hospital.yaml")
    assert delphi.stress("hospital.yaml", scenarios=["offline"], replicates=2).ok


def cooke(project):
    seeds = [days(name, known=value) for name, value in SEEDS.items()]
    project.study(
        [*seeds, days("repair"), days("rushed_repair", relative_to="repair")],
        {"size": 3, "rounds": 1, "pool": "cooke"},
        file="cooke.yaml",
        name="cooke",
    )
    assert delphi.run("cooke.yaml").ok
    delphi.evaluate_calibration("cooke.yaml")


def sequential(project):
    panel = {"size": 2, "memory": "sequential"}
    quantities = [question(name) for name in ("entry", "spread", "theft")]
    project.study(quantities, panel, file="sequential.yaml", name="sequential")
    assert delphi.run("sequential.yaml").ok
    assert delphi.run("sequential.yaml", fresh=True).ok


def failing(project, server):
    def respond(call):
        if "sabotage" in call.question and call.role != ROLES[0]:
            return Reply(ending="refused") if call.role == ROLES[1] else Failure(400)
        return steady(call)

    server.respond = respond
    quantities = [question("fire"), question("sabotage")]
    project.study(quantities, {"size": 3, "rounds": 1}, file="failing.yaml", name="failing")
    assert not delphi.run("failing.yaml").ok


def anonymous(member):
    member.uname = member.gname = ""
    return member


def main():
    FOLDER.mkdir()
    os.chdir(FOLDER)
    project = Project(FOLDER)
    try:
        with fixed_server() as server:
            hospital(project, server)
            cooke(project)
            sequential(project)
            failing(project, server)
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            for path in sorted(filter(Path.is_file, FOLDER.iterdir())):
                archive.add(path, path.name, filter=anonymous)
    finally:
        shutil.rmtree(FOLDER)


if __name__ == "__main__":
    main()
