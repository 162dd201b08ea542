# docker build --target serving -t labelmill-serving .
# docker build --target training -t labelmill-training .

FROM python:3.11-slim-bookworm AS wheel
WORKDIR /src
COPY pyproject.toml README.md requirements.txt ./
COPY components components
COPY dags dags
COPY models models
COPY serving serving
RUN python -m pip wheel --no-cache-dir --no-deps --wheel-dir /dist . && cp requirements.txt /dist/

# Runs the steps. CUDA's libraries come as wheels, so the host needs only NVIDIA's driver, which GKE mounts in
# /usr/local/nvidia. NVIDIA_VISIBLE_DEVICES is left to the device plugin or to `docker run --gpus`: set to `all` here, it
# could show every GPU of a node to a pod that asked for none.
FROM python:3.11-slim-bookworm AS training
ARG TENSORFLOW="tensorflow[and-cuda]"
ENV PYTHONUNBUFFERED=1 \
    ORT_DISABLE_TELEMETRY=1 \
    LABELMILL_TFDV_PYTHON=/opt/tfdv/bin/python \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN --mount=from=wheel,source=/dist,target=/dist \
    python -m pip install --no-cache-dir --constraint /dist/requirements.txt \
    "$(ls /dist/*.whl)[train,text,kubeflow,mlflow,s3,http,sql]" "$TENSORFLOW"
RUN UV_NO_CACHE=1 python -m labelmill.validate /opt/tfdv
# Group 0 is that of Airflow's image, so the two can write each other's files.
RUN useradd --uid 10001 --gid 0 --create-home labelmill
USER 10001:0
WORKDIR /project
ENTRYPOINT ["labelmill"]
CMD ["--help"]

# Serves the model repository that is mounted at /models, or the published one whose URL is in LABELMILL_REPOSITORY.
FROM python:3.11-slim-bookworm AS serving
ENV PYTHONUNBUFFERED=1 \
    ORT_DISABLE_TELEMETRY=1 \
    LABELMILL_REPOSITORY=/models \
    LABELMILL_HOST=0.0.0.0
RUN --mount=from=wheel,source=/dist,target=/dist \
    python -m pip install --no-cache-dir --constraint /dist/requirements.txt "$(ls /dist/*.whl)[text,s3]"
RUN useradd --uid 10001 --create-home labelmill
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/v2/health/ready'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["labelmill"]
CMD ["serve"]
