# One image for both services. Build it from the repository's root: make image
ARG PYTHON_IMAGE=python:3.11-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
COPY . .
RUN python3 -m venv /opt/treering \
    && /opt/treering/bin/pip install --no-cache-dir --constraint requirements.lock ".[http]"

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/treering /opt/treering
ENV PATH=/opt/treering/bin:$PATH \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    PYTHONDONTWRITEBYTECODE=1
WORKDIR /app
# A number, because Kubernetes cannot tell from a name that the user is not root.
USER 10001:10001
EXPOSE 7410 7411 7412 7413
ENTRYPOINT ["treering"]
