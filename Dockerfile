FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY models models
COPY service service
COPY training training
RUN python -m venv /opt/roomprint \
    && /opt/roomprint/bin/pip install --no-cache-dir --constraint requirements.lock ".[postgres]"

FROM python:3.11-slim
RUN useradd --system --uid 10001 --create-home roomprint && install -d -o roomprint -m 700 /data
COPY --from=build /opt/roomprint /opt/roomprint
ENV PATH=/opt/roomprint/bin:$PATH ROOMPRINT_DATABASE_URL=sqlite:////data/roomprint.db
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health/ready'); sys.exit(c.getresponse().status != 200)"]
CMD ["roomprint", "serve", "--host", "0.0.0.0"]
