# From the top of the repository: docker build -f deploy/packaging/Dockerfile -t dodo .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /dodo ./cmd/dodo

FROM debian:13-slim
RUN apt-get update \
	&& apt-get install -y --no-install-recommends git restic ca-certificates \
	&& rm -rf /var/lib/apt/lists/* \
	&& useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/dodo dodo \
	&& install -d -m 700 -o dodo -g dodo /var/lib/dodo
COPY --from=build /dodo /usr/local/bin/dodo
USER 10001:10001
# Publish 5354 as the machine's port 53.
ENV DODO_DATA=/var/lib/dodo \
	DODO_SSH_LISTEN=0.0.0.0:2222 \
	DODO_DNS_LISTEN=0.0.0.0:5354 \
	DODO_HTTP_LISTEN=0.0.0.0:8280 \
	DODO_VPN_LISTEN=0.0.0.0:51820
VOLUME /var/lib/dodo
EXPOSE 2222 5354 5354/udp 8280 51820/udp
ENTRYPOINT ["dodo"]
CMD ["serve"]
