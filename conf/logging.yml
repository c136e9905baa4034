# To stderr, so that `trajecta run --json` keeps stdout for its result. Nothing is written to a file.
version: 1
disable_existing_loggers: false
formatters:
  plain: {format: "%(message)s"}
handlers:
  console: {class: logging.StreamHandler, formatter: plain, stream: "ext://sys.stderr"}
loggers:
  trajecta: {level: INFO}
  # Its advice to resume with `kedro run --from-nodes` would bypass DVC.
  kedro.runner: {level: CRITICAL}
  kedro.pipeline.node: {level: CRITICAL}
  # Nodes validate their own parameters, and import their types lazily.
  kedro.validation: {level: ERROR}
root: {level: WARNING, handlers: [console]}
