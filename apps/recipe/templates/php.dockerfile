FROM php:{{.It.Version}}-apache AS app{{.Args}}
COPY <<'END' /etc/apache2/sites-enabled/000-default.conf
ServerName localhost
<IfModule !rewrite_module>
    LoadModule rewrite_module /usr/lib/apache2/modules/mod_rewrite.so
</IfModule>
DocumentRoot /var/www/html/{{.It.Root}}
CustomLog /dev/stdout combined
<Directory /var/www/html>
    AllowOverride All
    Options -Indexes
</Directory>
<LocationMatch "/\.(?!well-known/)|^/(vendor/.*\.(php|json)|composer\.(json|lock)|Procfile)$">
    Require all denied
</LocationMatch>
END
RUN echo 'Listen ${PORT}' >/etc/apache2/ports.conf
{{- with .It.Extensions}}
RUN apt-get update && apt-get install -y --no-install-recommends libpq-dev libzip-dev libicu-dev libpng-dev \
    && docker-php-ext-install{{range .}} {{.}}{{end}} && rm -r /var/lib/apt/lists
{{- end}}
{{- if .It.HasComposer}}
# The image has nothing that unpacks Composer's packages.
RUN command -v unzip || { apt-get update && apt-get install -y --no-install-recommends unzip && rm -r /var/lib/apt/lists; }
{{- end}}
WORKDIR /var/www/html
COPY --chown=www-data:www-data . .
{{- if .It.HasComposer}}
COPY --from=composer:2 /usr/bin/composer /usr/bin/composer
RUN --mount=type=cache,target=/tmp/composer{{.Secrets}} \
    COMPOSER_CACHE_DIR=/tmp/composer COMPOSER_ALLOW_SUPERUSER=1 composer install --no-dev --no-interaction --optimize-autoloader \
    && chown -R www-data:www-data .
{{- end}}
{{- if .It.HasAssets}}

FROM node:24 AS assets{{.Args}}
COPY --from=app /var/www/html /app
WORKDIR /app
RUN --mount=type=cache,target=/root/.npm{{.Secrets}} npm install && npm run build && rm -rf node_modules

FROM app
COPY --from=assets --chown=www-data:www-data /app .
{{- end}}
ENV PORT=8080
USER 33:33
