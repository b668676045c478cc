# Any image with Python 3.11 or newer as `python3`, and its venv module.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# pip stays in an environment of its own, so that it is not shipped.
RUN python3 -m venv /opt/pip && python3 -m venv --without-pip /opt/throttlescope
WORKDIR /source
COPY requirements/runtime.txt .
RUN /opt/pip/bin/pip --python /opt/throttlescope install -q --no-deps --no-compile -r runtime.txt
COPY pyproject.toml README.md LICENSE ./
COPY exporter exporter
RUN /opt/pip/bin/pip --python /opt/throttlescope install -q --no-deps --no-compile .
# The root is read-only when it runs, so what is not compiled now is compiled at every start.
RUN python3 -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/throttlescope/lib

FROM ${BASE_IMAGE}
ARG VERSION=0.1.0
ARG REVISION=""
LABEL org.opencontainers.image.title="throttlescope" \
      org.opencontainers.image.description="How much time a container lost to CPU throttling, why, and which limit would stop it" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
# The official Python images come without the standard library's bytecode.
RUN python3 -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"
COPY --from=build /opt/throttlescope /opt/throttlescope
ENV PATH=/opt/throttlescope/bin:${PATH} PYTHONUNBUFFERED=1
USER 65534:65534
EXPOSE 9737
ENTRYPOINT ["throttlescope"]
CMD ["serve"]
