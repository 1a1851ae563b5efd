FROM ghcr.io/gohugoio/hugo:v0.162.1 AS build{{.Args}}
COPY --chown=hugo:hugo . .
RUN{{.Secrets}} ["hugo", "--minify", "--destination", "/tmp/site", "--baseURL", {{json .It}}]

{{template "nginx"}}
COPY --from=build /tmp/site /site
