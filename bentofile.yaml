# `trajecta package` builds this with the registry's champions in bundles/. Built straight from a
# checkout, the Bento has the service alone, and TRAJECTA_BUNDLES must name a folder of bundles.
service: trajecta.serving.service:Trajecta
include:
  - /bundles/
  - /src/trajecta/
python:
  is_src_layout: true
  lock_packages: false
  packages:
    - bentoml
    - click
    - filelock
    - model-signing
    - numba
    - numpy
    - onnxruntime
    - pydantic
    - pydantic-settings
    - pyopenssl
    - pyyaml
envs:
  - {name: TRAJECTA_BUNDLES, value: bundles}
  - {name: BENTOML_DO_NOT_TRACK, value: "True"}
  - {name: ORT_DISABLE_TELEMETRY, value: "1"}
