FROM python:3.15-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY src src
RUN python -m venv /opt/arauto \
 && /opt/arauto/bin/pip install --no-cache-dir --constraint requirements.lock '.[otel]'

FROM python:3.15-slim
RUN useradd --uid 10001 --no-create-home arauto && install -d -o arauto -m 700 /data
COPY --from=build /opt/arauto /opt/arauto
ENV PATH=/opt/arauto/bin:$PATH \
    ARAUTO_DATABASE=/data/arauto.db \
    ARAUTO_LISTEN=0.0.0.0:8750
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8750
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8750); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["arauto"]
CMD ["serve"]
