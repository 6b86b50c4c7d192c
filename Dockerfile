FROM python:3.11-slim-bookworm AS base

FROM base AS build
RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /src
COPY pyproject.toml README.md requirements.lock ./
COPY gateway gateway
COPY migrations migrations
COPY policies policies
COPY tiergate tiergate
COPY tool_registry tool_registry
# As constraints, the lock file pins what the wheel needs and leaves out the test tools.
# Bytecode is compiled now because the root is read-only later.
RUN uv build --wheel \
    && uv venv /opt/tiergate \
    && uv pip install --python /opt/tiergate --compile-bytecode \
        --constraints requirements.lock "$(echo dist/*.whl)[aws,slack]"

FROM base
RUN install -d -o 65534 -g 65534 /var/lib/tiergate
COPY --from=build /opt/tiergate /opt/tiergate
ENV PATH=/opt/tiergate/bin:/usr/local/bin:/usr/bin:/bin
ENV TIERGATE_DATA_DIR=/var/lib/tiergate
# nobody: Kubernetes wants a number, and the embedded Postgres wants an entry in /etc/passwd.
USER 65534:65534
EXPOSE 8080
ENTRYPOINT ["tiergate"]
CMD ["serve", "--host", "0.0.0.0"]
