FROM python:{{.It.Version}} AS build{{.Args}}
ENV VIRTUAL_ENV=/opt/venv UV_PROJECT_ENVIRONMENT=/opt/venv UV_LINK_MODE=copy UV_PYTHON=/usr/local/bin/python PATH=/opt/venv/bin:$PATH
WORKDIR /app
{{- if eq .It.Tool "pip"}}
RUN python -m venv /opt/venv
COPY {{.It.Inputs}} ./
RUN --mount=type=cache,target=/root/.cache{{.Secrets}} pip install --disable-pip-version-check -r requirements.txt
COPY . .
{{- else}}
COPY --from=ghcr.io/astral-sh/uv:0.12 /uv /uvx /usr/local/bin/
COPY . .
RUN --mount=type=cache,target=/root/.cache{{.Secrets}} \
{{- if eq .It.Tool "poetry"}}
    uv venv /opt/venv && uvx poetry install --only main --no-root
{{- else}}
    uv sync --no-dev{{if .It.IsLocked}} --locked{{end}}
{{- end}}
{{- end}}
{{- if .It.IsDjango}}
RUN{{.Secrets}} python manage.py collectstatic --noinput || \
    echo "No static files are collected. If the settings need a variable, give it with --build-arg or --build-secret."
{{- end}}

FROM python:{{.It.Version}}{{.It.Runtime}}
COPY --from=build /opt/venv /opt/venv
COPY --from=build --chown=1000:1000 /app /app
WORKDIR /app
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 HOME=/tmp
USER 1000:1000
{{- with .It.Command}}
CMD {{json .}}
{{- end}}
