FROM golang:1.{{.It.Minor}}-trixie AS build{{.Args}}
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build{{.Secrets}} \
    mkdir /out && go build -trimpath -o /out/{{range .It.Packages}} {{.}}{{end}}

FROM debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --chown=1000:1000 . /app
WORKDIR /app
COPY --from=build /out/ bin/
ENV PATH=/app/bin:$PATH HOME=/tmp
USER 1000:1000
{{- with .It.Command}}
CMD [{{json .}}]
{{- end}}
