# Two targets:
#   docker build --tag trajecta-pipeline .
#       The whole product: training, the registry, MLflow's server and Dask.
#   trajecta package && docker build --target serving --tag trajecta-serving build/package
#       The service alone, with the bundles that `trajecta package` took from the registry.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS installer
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0
ENV PATH=/opt/uv/bin:$PATH UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never \
    UV_CONSTRAINT=/source/constraints.txt VIRTUAL_ENV=/opt/trajecta
RUN python -m venv --without-pip /opt/trajecta
WORKDIR /source
COPY pyproject.toml constraints.txt ./

FROM installer AS source
COPY . .
RUN uv build --wheel --out-dir /wheel

FROM source AS bundles
RUN test -d bundles || { \
      echo "There are no bundles here. Run 'trajecta package' in a trained workspace," \
           "and build the folder that it names."; exit 1; } \
    && chmod -R a+rX bundles

FROM installer AS serving-packages
RUN apt-get update && apt-get install --yes --no-install-recommends binutils
# Never loaded: the libraries' own tests, headers, GPU support, Arrow's Flight, and onnxruntime's
# C library and its tools.
RUN uv pip install --group serving && cd /opt/trajecta/lib/python*/site-packages \
    && find numba numpy pandas pyarrow tornado -type d \( -name test -o -name tests \) -prune -exec rm -r {} + \
    && rm -r numba/cuda pyarrow/include pyarrow/*flight* onnxruntime/capi/libonnxruntime.so* \
      onnxruntime/quantization onnxruntime/tools onnxruntime/transformers \
    && strip llvmlite/binding/libllvmlite.so
COPY --from=source /wheel /wheel
RUN uv pip install --no-deps /wheel/*.whl

FROM installer AS pipeline-packages
# The default build of torch brings gigabytes of CUDA libraries.
ARG TORCH_SOURCE=--torch-backend=cpu
RUN uv pip install $TORCH_SOURCE --requirements pyproject.toml psycopg2-binary
COPY --from=source /wheel /wheel
RUN uv pip install --no-deps /wheel/*.whl

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --no-create-home --home-dir /tmp trajecta
# The switches are for programs that start without importing trajecta, such as MLflow's server.
ENV PATH=/opt/trajecta/bin:$PATH HOME=/tmp USER=trajecta NUMBA_CACHE_DIR=/tmp/numba \
    BENTOML_DO_NOT_TRACK=True DVC_NO_ANALYTICS=1 KEDRO_DISABLE_TELEMETRY=1 \
    MLFLOW_DISABLE_TELEMETRY=true ORT_DISABLE_TELEMETRY=1

FROM runtime AS serving
COPY --from=serving-packages /opt/trajecta /opt/trajecta
COPY --from=bundles /source/bundles /bundles
# The prediction log goes to standard output, where the platform collects it.
ENV TRAJECTA_PREDICTION_LOG=-
RUN TRAJECTA_BUNDLES=/bundles NUMBA_CACHE_DIR=/opt/numba python -m trajecta.serving.warm_up \
    && chmod -R a+rX /opt/numba && rm -rf /tmp/* /tmp/.[!.]*
USER 10001:10001
EXPOSE 3000
HEALTHCHECK --start-period=60s CMD ["python", "-c", \
    "from urllib.request import urlopen; urlopen('http://127.0.0.1:3000/readyz')"]
# Numba reads its cache only from a folder that it can write to.
ENTRYPOINT ["sh", "-c", "cp -rT /opt/numba /tmp/numba && exec trajecta \"$@\"", "trajecta"]
CMD ["serve", "--bundles", "/bundles", "--host", "0.0.0.0", "--port", "3000"]

FROM runtime AS pipeline
RUN apt-get update && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* && install --directory --owner=trajecta /workspace
COPY --from=pipeline-packages /opt/trajecta /opt/trajecta
ENV DVC_SITE_CACHE_DIR=/tmp/dvc
USER 10001:10001
WORKDIR /workspace
CMD ["trajecta", "--help"]
