# Treering's image with your package and its dependencies. `make image` builds treering:base first.
FROM treering:base
USER root
COPY requirements.txt .
# pip only warns when it replaces a package with a version that Treering cannot use.
RUN pip install --no-cache-dir --requirement requirements.txt \
    && pip check \
    && python -c "import command_service.service, projection_worker.service"
COPY site_hooks site_hooks
ENV PYTHONPATH=/app
USER 10001:10001
