# Shared services for a team; see docs/deployment.md. The secrets come from .env, which
# deploy/write-env makes. Every port is published on loopback alone.
name: trajecta

x-restrained: &restrained
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]

x-trajecta: &trajecta
  <<: *restrained
  # With no `image`, each service gets its own name for the same layers. Compose builds services
  # side by side, and can refuse two that export one name.
  build: {context: ., target: pipeline}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

services:
  postgres:
    <<: *restrained
    image: postgres:15
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/write-env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      retries: 24

  s3:
    <<: *restrained
    image: chrislusf/seaweedfs:4.18
    entrypoint: [weed]
    # Only the S3 gateway checks credentials, so the parts behind it listen on loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -master.telemetry=false
      - -volume.max=100 # of 30 GB each
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -s3.iam=false
      - -s3.config=/identities.json
    configs: [{source: identities, target: /identities.json}]
    volumes: ["s3:/data"]
    networks: [storage]
    ports: ["127.0.0.1:8333:8333"]
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      retries: 24

  buckets:
    image: chrislusf/seaweedfs:4.18
    network_mode: service:s3
    entrypoint: [sh, -c]
    command:
      - for name in models studies; do
        echo "s3.bucket.create -name $$name" | weed shell -master=127.0.0.1:9333; done
    depends_on:
      s3: {condition: service_healthy}

  mlflow:
    <<: *trajecta
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres:5432/mlflow
      - --artifacts-destination=s3://models
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?run deploy/write-env}
      AWS_ACCESS_KEY_ID: mlflow
      AWS_SECRET_ACCESS_KEY: ${S3_MODELS_SECRET:?run deploy/write-env}
      AWS_EC2_METADATA_DISABLED: "true"
      MLFLOW_S3_ENDPOINT_URL: http://s3:8333
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: "" # otherwise it fetches a list of language models
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    networks: [database, storage, registry]
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      buckets: {condition: service_completed_successfully}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
      interval: 10s
      start_period: 2m

  # Follows the registry, so a promotion or a rollback needs no new image.
  service:
    <<: *trajecta
    command: [trajecta, serve, --host=0.0.0.0, --port=3000]
    environment:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      TRAJECTA_API_TOKEN: ${TRAJECTA_API_TOKEN:?run deploy/write-env}
      TRAJECTA_AUDIT_KEY: ${TRAJECTA_AUDIT_KEY:?run deploy/write-env}
      TRAJECTA_PREDICTION_LOG: "-"
    networks: [registry]
    ports: ["127.0.0.1:3000:3000"]
    stop_grace_period: 40s
    depends_on:
      mlflow: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/livez')"]
      interval: 10s
      start_period: 2m

configs:
  # MLflow has no passwords of its own, so its key must not open the bucket with patient data.
  identities:
    content: |
      {"identities": [
        {"name": "mlflow",
         "credentials": [{"accessKey": "mlflow", "secretKey": "${S3_MODELS_SECRET:?run deploy/write-env}"}],
         "actions": ["Read:models", "Write:models", "List:models"]},
        {"name": "team",
         "credentials": [{"accessKey": "team", "secretKey": "${S3_STUDIES_SECRET:?run deploy/write-env}"}],
         "actions": ["Read:studies", "Write:studies", "List:studies"]}
      ]}

networks:
  database: {internal: true}
  storage:
  registry:

volumes:
  postgres:
  s3:
