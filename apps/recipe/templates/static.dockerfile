{{template "nginx"}}
COPY {{.It}} /site
