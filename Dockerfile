FROM python:3.13-slim
WORKDIR /source
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && useradd --uid 1000 studio \
    && install -d -o studio -m 0700 /data
USER 1000
WORKDIR /data
ENV STUDIO_HOME=/data STUDIO_LOG_FORMAT=json PYTHONUNBUFFERED=1
EXPOSE 8000
ENTRYPOINT ["studio"]
CMD ["start", "--host", "0.0.0.0"]
