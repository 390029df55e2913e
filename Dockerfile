FROM python:3.11-slim AS build
WORKDIR /src
COPY requirements.txt ./
RUN python -m venv --without-pip /opt/foldline
RUN python -m pip --python /opt/foldline install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY proxy proxy
RUN python -m pip --python /opt/foldline install --no-cache-dir --no-deps .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/foldline foldline
COPY --from=build /opt/foldline /opt/foldline
# The default store is then /var/lib/foldline/state.db, and a settings file can still name another.
ENV PATH=/opt/foldline/bin:$PATH FOLDLINE_HOST=0.0.0.0 XDG_STATE_HOME=/var/lib
# With an arena for each thread, glibc keeps freed memory, and a busy worker grows slowly.
ENV MALLOC_ARENA_MAX=1
# A foldline.yaml that is mounted here is read.
WORKDIR /etc/foldline
USER 10001:10001
EXPOSE 3653
HEALTHCHECK --interval=15s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.getenv('FOLDLINE_PORT', 3653))); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["foldline"]
CMD ["serve"]
