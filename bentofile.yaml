# `trajecta package` builds this with `models:` set to the champions, in BentoML's model store. Built
# straight from a checkout, the Bento has the service alone, and TRAJECTA_BUNDLES must name a folder.
service: trajecta.serving.service:Trajecta
include:
  - /src/trajecta/
  - /trajecta-package.json
python:
  is_src_layout: true
  lock_packages: false
  packages:
    - beautifulsoup4
    - bentoml
    - click
    - filelock
    - model-signing
    - numba
    - numpy
    - onnxruntime
    - openpyxl
    - pandas
    - pyarrow
    - pydantic
    - pydantic-settings
    - pyopenssl
    - pyreadstat
    - pyyaml
envs:
  - {name: BENTOML_DO_NOT_TRACK, value: "True"}
  - {name: ORT_DISABLE_TELEMETRY, value: "1"}
