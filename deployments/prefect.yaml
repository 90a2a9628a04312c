# Deploys the refresh and the evaluations to a process work pool. See docs/scheduling.md.
#
# Paths come from the environment and must be absolute, since a worker runs in a temporary folder.
# The flows are imported from the worker's installed package, so there is nothing to build or pull.
name: scalable-delphi
build: null
push: null
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "."

definitions:
  pool: &pool
    name: delphi

deployments:
  - name: refresh
    description: Checks the study, and asks its panel about whatever is new or stale.
    entrypoint: delphi_flows.refresh:refresh
    parameters:
      study: "{{ $DELPHI_STUDY }}"
      warehouse: "{{ $DELPHI_WAREHOUSE }}"
    schedules:
      - interval: 600
    work_pool: *pool

  - name: calibration
    description: Scores the model's estimates against known values.
    entrypoint: delphi_flows.evaluate:evaluate
    parameters:
      evaluation: calibration
      model: "{{ $DELPHI_MODEL }}"
      warehouse: "{{ $DELPHI_WAREHOUSE }}"
    work_pool: *pool

  - name: sensitivity
    description: Tests how the model's estimates respond to the evidence that it is shown.
    entrypoint: delphi_flows.evaluate:evaluate
    parameters:
      evaluation: sensitivity
      model: "{{ $DELPHI_MODEL }}"
      warehouse: "{{ $DELPHI_WAREHOUSE }}"
    work_pool: *pool

  - name: alignment
    description: Compares the model's estimates with those of human panels.
    entrypoint: delphi_flows.evaluate:evaluate
    parameters:
      evaluation: alignment
      model: "{{ $DELPHI_MODEL }}"
      warehouse: "{{ $DELPHI_WAREHOUSE }}"
    work_pool: *pool

  - name: personas
    description: Measures how much the experts' personas change the estimates.
    entrypoint: delphi_flows.evaluate:evaluate
    parameters:
      evaluation: personas
      model: "{{ $DELPHI_MODEL }}"
      warehouse: "{{ $DELPHI_WAREHOUSE }}"
    work_pool: *pool
