# From the top of the repository:  docker build --file deploy/Dockerfile --tag streamclust:0.1.0 .

FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY README.md pyproject.toml constraints.txt ./
COPY connectors connectors
COPY streamclust streamclust
RUN python -m venv /opt/streamclust \
    && /opt/streamclust/bin/pip install --no-cache-dir --constraint constraints.txt '.[librdkafka]'

FROM python:3.11-slim-bookworm
COPY --from=build /opt/streamclust /opt/streamclust
COPY deploy/image /opt/streamclust/image
COPY deploy/plant /opt/streamclust/plant
# Empty: compile for the CPU that builds. x86-64-v3: for any with AVX2. See docs/deploy.md.
ARG KERNEL_CPU=""
ENV PATH=/opt/streamclust/bin:$PATH \
    KERNEL_CPU=$KERNEL_CPU \
    KERNEL_SEED=/opt/streamclust/kernels
RUN mkdir $KERNEL_SEED \
    && NUMBA_CACHE_DIR=$KERNEL_SEED sh /opt/streamclust/image/entrypoint.sh \
        python /opt/streamclust/image/precompile.py \
    && chmod -R a+rX /opt/streamclust

ENV HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    MPLCONFIGDIR=/tmp/matplotlib \
    PYTHONUNBUFFERED=1 \
    STREAMCLUST_CLIENT=librdkafka \
    STREAMCLUST_HTTP=0.0.0.0:9464 \
    STREAMCLUST_RETRAIN_HTTP=0.0.0.0:9465
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /tmp
EXPOSE 9464 9465
ENTRYPOINT ["sh", "/opt/streamclust/image/entrypoint.sh", "streamclust"]
CMD ["--help"]
