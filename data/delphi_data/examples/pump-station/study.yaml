# Will a storm-water pumping station fail in a severe storm? A fault tree whose basic events take
# the quantities with their names. The station, its evidence and its given values are fictional.
#
#   delphi run study.yaml     asks the panel
#   delphi risk study.yaml    gives the top event's probability and each event's importance
name: pump-station
context: >-
  A storm-water pumping station with three electric pumps, of which two must run. Every probability
  is for one severe storm that lasts twelve hours.

quantities:
  - id: grid_fails
    question: What is the probability that the station loses grid power during the storm?
    evidence: [evidence/site-survey.md]

  - id: generator_fails
    question: >-
      What is the probability that the standby generator, if called on, fails to start or to keep
      running? Leave out flooding of the switch room.
    evidence: [evidence/maintenance-log.md]

  - id: switch_room_floods
    question: What is the probability that water enters the switch room and cuts all power?
    evidence: [evidence/site-survey.md]

  - id: screen_blocks
    question: What is the probability that debris blocks the intake screen?
    evidence: [evidence/site-survey.md, evidence/maintenance-log.md]

  - id: crew_late
    question: The screen is blocked. What is the probability that no crew clears it in time?
    evidence: [evidence/site-survey.md]

  - id: storms
    unit: per year
    min: 0
    given: {min: 1, mode: 2, max: 5, source: fictional rainfall record}

scenarios:
  - name: raised_switchgear
    quantities: [switch_room_floods]
    assume: The switchgear has been raised 1.5 metres above the highest recorded water level.
    expect: lower

risk:
  fault_tree: tree.xml
  outputs:
    flood_this_year: poisson(storms * station_fails) > 0
