"""A study asked from scratch gets the fingerprints that the first release gave it."""

from tests.project import question
from tests.release.fixed_server import fixed_server

JUDGEMENT = "quantity,expert,low,estimate,high,rationale\n{},analyst-1,0.1,0.2,0.4,Seen before.\n"
RELEASED = {
    "mixed baseline": "7389da73b5da",
    "mixed first": "c351332996f7",
    "mixed people": "4297d78aea27",
    "mixed prior": "2b5ce4d9ecce",
    "sequence baseline": "1830f09cb347",
    "sequence first": "116c2c68bd43",
    "sequence people": "aeaa493d8240",
    "sequence prior": "22ada9e3fc6a",
}


def test_an_upgrade_keeps_the_fingerprints_of_rich_studies(project):
    """If this fails, users' stored answers have gone stale and would be paid for again."""
    project.write("people.csv", JUDGEMENT.format("people"))
    project.write("prior.csv", JUDGEMENT.format("prior"))
    project.write("log.csv", "year;outages\n2024;1,5\n")
    quantities = [
        question("first", evidence=["log.csv", {"id": "note", "text": "Seen twice."}]),
        question("baseline", relative_to="first"),
        question("people"),
        question("prior", max=0.9),
    ]
    panels = {
        "mixed": {"model": ["openai:a", "anthropic:b"], "mediator": "chat:c", "max_tokens": 900},
        "sequence": {"memory": "sequential", "rounds": 1, "quorum": 1, "personas": "security"},
    }
    with fixed_server():
        for name, panel in panels.items():
            panel = {"size": 2, "humans": "people.csv", **panel}
            project.study(quantities, panel, name=name, prior="prior.csv", context="A port.")
            project.run()
    found = project.rows("SELECT study || ' ' || quantity, fingerprint[:12] FROM estimates")
    assert dict(found) == RELEASED
