{{define "nginx" -}}
FROM nginxinc/nginx-unprivileged:1.30.0
COPY <<'END' /etc/nginx/site.conf
server {
    listen PORT;
    root /site;
    absolute_redirect off;
    gzip on;
    error_page 404 /404.html;
    location / { try_files $uri $uri/ $uri.html =404; }
    location ~ /\.(?!well-known/) { return 404; }
}
END
COPY <<'END' /etc/nginx/conf.d/default.conf
include /tmp/site.conf;
END
CMD ["sh", "-c", "sed s/PORT/${PORT:-8080}/ /etc/nginx/site.conf >/tmp/site.conf && exec nginx -g 'daemon off;'"]
{{- end}}
