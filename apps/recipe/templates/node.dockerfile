{{define "node-setup"}}{{with .Setup}}
RUN npm install --global --force {{.}}{{end}}{{end -}}
FROM node:{{.It.Version}} AS build{{.Args}}
{{- template "node-setup" .It}}
WORKDIR /app
# A newer Yarn would keep the packages outside the app's folder.
ENV YARN_ENABLE_GLOBAL_CACHE=false
COPY {{range .It.Inputs}}{{.}} {{end}}./
RUN --mount=type=cache,target=/root/.npm --mount=type=cache,target=/usr/local/share/.cache/yarn{{.Secrets}} \
    {{.It.Install}}
COPY . .
{{- if .It.HasBuild}}
RUN{{.Secrets}} {{.It.Tool}} run build
{{- end}}
{{- if .It.IsSite}}
RUN for folder in dist build out _site public; do [ -f $folder/index.html ] && exec cp -r $folder /site; done; \
    echo "The build has written no index.html into dist, build, out, _site or public, and there is no start script." >&2; exit 1

{{template "nginx"}}
COPY --from=build /site /site
{{- else}}

FROM node:{{.It.Version}}{{.It.Runtime}}
{{- template "node-setup" .It}}
COPY --from=build --chown=1000:1000 /app /app
WORKDIR /app
ENV NODE_ENV=production YARN_ENABLE_GLOBAL_CACHE=false PATH=/app/node_modules/.bin:$PATH
USER 1000:1000
{{- with .It.Command}}
CMD {{json .}}
{{- end}}
{{- end}}
