# From the repository's root: docker build -f deploy/Dockerfile -t langid .
FROM python:3.14-slim AS build
COPY pyproject.toml requirements.lock README.md LICENSE /src/
COPY langid /src/langid
COPY serving /src/serving
COPY evaluation /src/evaluation
RUN python -m venv /opt/langid/venv
RUN /opt/langid/venv/bin/pip install --no-cache-dir --constraint /src/requirements.lock "/src[bridge]"
ARG MODEL=default
RUN /opt/langid/venv/bin/langid prepare --model "$MODEL" --out /opt/langid/model

FROM python:3.14-slim
COPY --from=build /opt/langid /opt/langid
ENV PATH=/opt/langid/venv/bin:$PATH \
    LANGID_MODEL=/opt/langid/model \
    LANGID_LISTEN=0.0.0.0:50051 \
    LANGID_METRICS=0.0.0.0:9464
USER 10001:10001
EXPOSE 50051 9464
ENTRYPOINT ["langid-server"]
# It refuses to start without TLS or LANGID_ALLOW_PLAINTEXT=true.
CMD ["run"]
