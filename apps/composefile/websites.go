package composefile

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"dodo/store/util/yamldoc"
)

// Website is a port of a service that the file wants served.
type Website struct {
	Service, Port, Path string
	// Label tells the hosts of an app's websites apart.
	Label string
	// Closed means that it is not served until the app's user asks for that.
	Closed bool
}

var (
	isNumber = regexp.MustCompile(`^[1-9]\d{0,4}$`)
	// shortPort has the number within the container last.
	shortPort = regexp.MustCompile(`(?:^|:)([1-9]\d{0,4})(?:/tcp)?$`)
	// oneAddress finds a port that Docker would open at some address of its host, and not at all of them.
	oneAddress = regexp.MustCompile(`^(localhost|[1-9]\d*\.\d+\.|\[?[0-9a-f]*:[0-9a-f:]*:[0-9a-f]+\]|::1\b)`)

	traefikPort = regexp.MustCompile(`^traefik\.http\.services\..+\.loadbalancer\.server\.port$`)
	// traefikGuard finds the middlewares that keep visitors out, by their kinds and by their usual names.
	traefikGuard = regexp.MustCompile(`(?i)^traefik\..*middlewares.*(auth|allowlist|whitelist|sso|local|secure[d@])`)

	// Many databases speak HTTP, and ask for no password.
	databaseImage = regexp.MustCompile(`(?i)(^|/)(postgres\w*|postgis|pgvector|pgvecto-rs|timescaledb|mysql|mariadb|` +
		`percona|mssql|mongo(db)?|redis|valkey|keydb|dragonfly|memcached|couch(db|base)|cassandra|scylla|cockroach|` +
		`clickhouse|influxdb|questdb|elasticsearch|opensearch|solr|meilisearch|typesense|qdrant|weaviate|chroma|` +
		`milvus|neo4j|arangodb|surrealdb|rethinkdb|etcd|rabbitmq|kafka|nats|minio)` +
		`(-server|-stack(-server)?|-oss)?([:@/]|$)`)
	databaseName = regexp.MustCompile(`(?i)(^|[-_])(db|database|cache|queue|broker)$`)
	// adminTool shows a database or an app's mail to whoever opens it, or lets them use the machine.
	adminTool = regexp.MustCompile(
		`(?i)adminer|phpmyadmin|pgadmin|pgweb|mongo-express|redis-?(commander|insight)|kibana|kafka-ui|cloudbeaver|` +
			`mailpit|mailhog|maildev|mailcatcher|ollama/ollama`)
	// notHTTP are the usual ports of databases, and of other protocols.
	notHTTP = strings.Fields(`21 22 25 53 110 143 389 443 465 587 636 993 995 1433 1521 1883 2379 3306 4222 5432 5672
		5984 6333 6379 6667 6881 7687 8443 8883 9042 9092 9200 9300 11211 25565 26257 27017 51413`)
	usualHTTP = strings.Fields("80 3000 5000 8000 8080")
)

// openPorts are the TCP ports in the container that Docker would open to other machines.
func (s service) openPorts() (ports []string) {
	for _, item := range yamldoc.List(s.keys["ports"]) {
		short := spell(item)
		if long := yamldoc.Mapping(item); long != nil {
			short = spell(long["host_ip"]) + ":" + spell(long["target"]) + "/" + cmp.Or(spell(long["protocol"]), "tcp")
		}
		short = withDefaults(short, "x")
		if m := shortPort.FindStringSubmatch(short); m != nil && !oneAddress.MatchString(short) {
			ports = append(ports, m[1])
		}
	}
	return ports
}

// firstPort is the first that may serve HTTP, of all that the service declares.
func (s service) firstPort() string {
	ports := s.openPorts()
	for _, exposed := range yamldoc.List(s.keys["expose"]) {
		ports = append(ports, strings.TrimSuffix(spell(exposed), "/tcp"))
	}
	return firstHTTP(ports)
}

func firstHTTP(ports []string) string {
	for _, port := range ports {
		if isNumber.MatchString(port) && !slices.Contains(notHTTP, port) {
			return port
		}
	}
	return ""
}

func (s service) image() string { return withDefaults(spell(s.keys["image"]), "") }

// usualPort is for a service that declares none.
func (s service) usualPort() string {
	if strings.Contains(s.image(), "minio") {
		return "9000"
	}
	return "80"
}

// closeOpenTools is for a template that asks for the website of such a tool. If that is the app, visitors sign in.
func (p *Project) closeOpenTools() {
	for i, site := range p.Websites {
		isTool := slices.ContainsFunc(p.services,
			func(s service) bool { return s.name == site.Service && adminTool.MatchString(s.image()) })
		p.NeedsSignIn = p.NeedsSignIn || isTool && i == 0
		p.Websites[i].Closed = isTool && i > 0
	}
}

func (s service) isDatabase(port string) bool {
	return databaseImage.MatchString(s.image()) || databaseName.MatchString(s.name) ||
		slices.Contains(notHTTP, port)
}

func (s service) dependsOn(other string) bool {
	names := slices.Collect(maps.Keys(yamldoc.Mapping(s.keys["depends_on"])))
	for _, name := range yamldoc.List(s.keys["depends_on"]) {
		names = append(names, spell(name))
	}
	return slices.Contains(names, other)
}

// guessWebsite gives the app one if exactly one service looks like its front. In doubt it gives none.
func (p *Project) guessWebsite() {
	var routed, opened []Website
	for _, s := range p.services {
		port, isGuarded := s.traefikRoute(p.port)
		switch {
		case isGuarded:
			return
		case s.keys["profiles"] != nil || adminTool.MatchString(s.image()):
		// The label says that the port speaks HTTP.
		case port != "" && !s.isDatabase(""):
			routed = append(routed, Website{Service: s.name, Port: port})
		case p.mayBeFront(s):
			opened = append(opened, Website{Service: s.name, Port: firstHTTP(s.openPorts())})
		}
	}
	if len(routed) == 0 {
		routed = opened
	}
	fronts := slices.DeleteFunc(slices.Clone(routed), func(site Website) bool {
		return slices.ContainsFunc(p.services, func(s service) bool {
			isCandidate := slices.ContainsFunc(routed, func(other Website) bool { return other.Service == s.name })
			return isCandidate && s.dependsOn(site.Service)
		})
	})
	if len(fronts) == 1 {
		p.Websites = fronts
	}
}

// traefikRoute returns the port to which a service's labels lead Traefik, and whether they keep visitors out.
func (s service) traefikRoute(appPort string) (port string, isGuarded bool) {
	for _, label := range pairs(s.keys["labels"]) {
		value := withDefaults(strings.ReplaceAll(label.value, "${APP_PORT}", appPort), "")
		if traefikPort.MatchString(label.key) && isNumber.MatchString(value) {
			port = cmp.Or(port, value)
		}
		isGuarded = isGuarded || traefikGuard.MatchString(label.key+"="+label.value) && !isRedirect(label)
	}
	return port, isGuarded
}

// isRedirect is for a middleware whose name has that of its app, which may hold any word.
func isRedirect(label pair) bool {
	return strings.Contains(label.key, ".redirectscheme.") ||
		strings.HasSuffix(label.value, "-redirect") && !strings.Contains(label.value, ",")
}

// mayBeFront rules out what others depend on, unless its port is a website's.
func (p *Project) mayBeFront(s service) bool {
	port := firstHTTP(s.openPorts())
	isNeeded := slices.ContainsFunc(p.services, func(other service) bool { return other.dependsOn(s.name) })
	return port != "" && !s.isDatabase(port) && (!isNeeded || slices.Contains(usualHTTP, port))
}
