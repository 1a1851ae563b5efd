FROM ghcr.io/gohugoio/hugo:v0.162.1 AS build{{.Args}}
COPY --chown=hugo:hugo . /src
WORKDIR /src
{{- if .It.HasPackages}}
RUN{{.Secrets}} npm install
{{- end}}
RUN{{.Secrets}} ["hugo", "--minify", "--destination", "/tmp/site", "--baseURL", {{json .It.URL}}]

{{template "nginx"}}
COPY --from=build /tmp/site /site
