# Treering's image with your package and its dependencies. `make image` builds treering:base first.
FROM treering:base
USER root
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY site_hooks site_hooks
ENV PYTHONPATH=/app
USER 10001:10001
