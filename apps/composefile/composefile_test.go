package composefile

import (
	"fmt"
	"strings"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
	"dodo/store/util/folder"
)

func open(t *testing.T, source string, more ...string) *Project {
	t.Helper()
	files := folder.Files{"compose.yaml": {Data: []byte(source)}}
	for i := 0; i < len(more); i += 2 {
		files[more[i]] = folder.File{Data: []byte(more[i+1])}
	}
	p, err := Open(files)
	expect.Must(t, err)
	return p
}

func websites(p *Project) string {
	var spelled []string
	for _, site := range p.Websites {
		spelled = append(spelled, site.Service+":"+site.Port+site.Path)
	}
	return strings.Join(spelled, " ")
}

func TestOnlyAServiceThatLooksLikeTheFrontGetsAWebsite(t *testing.T) {
	const route = "traefik.http.services.a.loadbalancer.server.port=81"
	for services, want := range map[string]string{
		"web: {image: a, ports: ['8080:80']}, db: {image: mysql, ports: ['3306:3306']}":  "web:80",
		"web: {image: a, ports: ['22:22', '${PORT:-3000}:${PORT:-3000}']}":               "web:3000",
		"web: {image: a, ports: [{target: 81, published: 80}]}":                          "web:81",
		"proxy: {ports: [80], depends_on: [api]}, api: {ports: [3000]}":                  "proxy:80",
		"web: {ports: [80]}, admin: {image: adminer, ports: [8080]}":                     "web:80",
		"web: {labels: [" + route + "]}, other: {ports: [80]}":                           "web:81",
		"search: {image: 'elasticsearch:8', ports: ['9200:9200']}":                       "",
		"store: {image: 'clickhouse/clickhouse-server', ports: ['8123:8123']}":           "",
		"my-db: {image: own, ports: [8080]}":                                             "",
		"store: {image: own, ports: [7000]}, worker: {depends_on: [store]}":              "",
		"web: {ports: ['127.0.0.1:80:80']}":                                              "",
		"web: {ports: ['${BIND:-127.0.0.1}:80:80', '192.168.1.5:81:81', '[::1]:82:82']}": "",
		"web: {ports: ['0.0.0.0:80:80']}":                                                "web:80",
		"search: {image: '${IMAGE:-getmeili/meilisearch}', ports: [7700]}":               "",
		"mail: {image: mailhog/mailhog, ports: [8025]}":                                  "",
		"web: {ports: ['53:53/udp']}":                                                    "",
		"web: {ports: [80]}, other: {ports: [81]}":                                       "",
		"web: {labels: [" + route + ", traefik.http.routers.a.middlewares=authelia]}":    "",
	} {
		expect.Equal(t, services, websites(open(t, "services: {"+services+"}")), want)
	}
}

func TestCoolifysVariables(t *testing.T) {
	p := open(t, `# slogan: A shop
# port: 3000, 9000
services:
  shop:
    environment:
      - SERVICE_URL_SHOP
      - A=${SERVICE_PASSWORD_64_KEY} $SERVICE_HEX_32_B $SERVICE_USER_DB $$SERVICE_PASSWORD_NOT ${SERVICE_FQDN_FILES}
      - B=$DATABASE ${PLAYERS:?16} $OWN
  api:
    environment: [SERVICE_URL_SHOP_8000=/api, "C=${DATABASE:-shop}", OWN=set]
  files:
    expose: [9000]
`)
	expect.Equal(t, "the description", p.Description, "A shop")
	expect.Equal(t, "the websites", websites(p), "shop:3000 api:8000/api files:9000")
	var generated []string
	for _, v := range p.Variables {
		if v.Generate != "" {
			generated = append(generated, v.Name+" "+v.Generate)
		}
	}
	expect.Equal(t, "what is generated", generated,
		[]string{"SERVICE_HEX_32_B hex-32", "SERVICE_PASSWORD_64_KEY letters-64", "SERVICE_USER_DB name-16"})
	expect.Equal(t, "the defaults", p.Defaults, map[string]string{"DATABASE": "shop", "PLAYERS": "16", "OWN": "set"})
	hostOf := func(site Website) string { return site.Label + ".test" }
	provided := p.Provided(Place{HostOf: hostOf}, nil)
	expect.Equal(t, "the addresses", provided["SERVICE_URL_SHOP"]+" "+provided["SERVICE_FQDN_FILES"],
		"https://shop.test files.test")
}

func TestATemplatesMailIsNotOpenToAll(t *testing.T) {
	const mail = "mail: {image: axllent/mailpit, environment: [SERVICE_URL_MAIL_8025]}"
	beside := open(t, "services: {web: {environment: [SERVICE_URL_WEB]}, "+mail+"}")
	expect.Equal(t, "it is closed beside an app", beside.Websites[1].Closed, true)
	expect.Equal(t, "alone it needs sign-in", open(t, "services: {"+mail+"}").NeedsSignIn, true)
}

func TestAReasonIsNeverAPassword(t *testing.T) {
	p := open(t, "# slogan: A shop\nservices: {a: {environment: ['A=${DB_PASSWORD:?set one} ${OWN_KEY:?sample}']}}")
	expect.Equal(t, "the defaults", p.Defaults, map[string]string{})
	expect.Equal(t, "what is generated", p.Variables[0].Generate+","+p.Variables[1].Generate, ",letters-32")
}

func TestSecretFilesBehindVariablesAndBases(t *testing.T) {
	p := open(t, `services: {a: {env_file: ["${F:-prod.conf}", "$STAGE.vars"], extends: {file: base.yaml, service: b}}}
secrets: {s: {file: "${DIR}/db.txt"}, t: {file: $PWD/t.txt}}`,
		"base.yaml", "services: {b: {env_file: login, environment: [A=$SERVICE_PASSWORD_A]}}",
		"prod.conf", "", "test.vars", "", "keys/db.txt", "", "t.txt", "", "login", "", "site.conf", "")
	expect.Equal(t, "the files", p.SecretFiles(), []string{"keys/db.txt", "login", "prod.conf", "t.txt", "test.vars"})
	expect.Equal(t, "what is generated", p.variable("SERVICE_PASSWORD_A").Generate, "letters-32")
}

func TestTooManyServicesAreRefusedAtOnce(t *testing.T) {
	source := "services:\n"
	for i := range 2000 {
		source += fmt.Sprintf("  s%d: {ports: [80]}\n", i)
	}
	_, err := Open(folder.Files{"compose.yaml": {Data: []byte(source)}})
	expect.Refused(t, err, errs.Limit, "limit of 100 services")
}

func TestAPlainFileSharesNoDefault(t *testing.T) {
	p := open(t, "services: {a: {environment: ['A=${X:-1}', 'B=${Y:?needed}', C=$X]}}")
	expect.Equal(t, "the defaults", p.Defaults, map[string]string{})
}

func TestRuntipisForm(t *testing.T) {
	p := open(t, `services: {a: {volumes: ["${ROOT_FOLDER_HOST}/media/x:/x"],
  x-runtipi: {is_main: true, internal_port: 81}}}`,
		"config.json", `{"form_fields": [{"type": "random", "min": 20, "env_variable": "A"},
		{"type": "text", "default": "$5", "env_variable": "B"}, {"type": "email", "required": true,
			"env_variable": "C"}]}`)
	expect.Equal(t, "the variables", p.Variables,
		[]Variable{{Name: "A", Generate: "hex-20"}, {Name: "B", Default: "$5"}, {Name: "C", Required: true}})
	expect.Equal(t, "the rest", fmt.Sprint(websites(p), p.SharedVolumes, p.Defaults["B"]), "a:81[media]$$5")
}

func TestUmbrelsProxyBecomesSignIn(t *testing.T) {
	p := open(t, "services:\n  app_proxy: {environment: {APP_HOST: x_web_1, APP_PORT: 81}}\n  web: {}\n  db: {}\n")
	expect.Equal(t, "the app", fmt.Sprint(websites(p), p.Omitted, p.NeedsSignIn), "web:81[app_proxy] true")
}

func TestSecretFiles(t *testing.T) {
	p := open(t, "include: [db/c.yaml]\nservices: {a: {env_file: [{path: ./vars}]}}\nsecrets: {s: {file: key.txt}}",
		".env", "", ".env.example", "", "api/.env.production", "", "key.txt", "", "vars", "", "site.conf", "",
		"db/c.yaml", "services: {b: {env_file: login}}", "db/login", "")
	expect.Equal(t, "the files", p.SecretFiles(), []string{
		".env", "api/.env.production", "db/login", "key.txt", "vars",
	})
}

func TestWhatIsNoComposeFileIsRefused(t *testing.T) {
	for source, reason := range map[string]string{
		"web: {image: a}":            "compose.yaml has no services",
		"services:\n\tweb: {}":       "compose.yaml:2:",
		"services: {a: {}, a: {}}\n": `duplicate key "a"`,
	} {
		_, err := Open(folder.Files{"compose.yaml": {Data: []byte(source)}})
		expect.Refused(t, err, errs.Invalid, reason)
	}
}

func FuzzOpen(f *testing.F) {
	f.Add("# port: 1\nservices: {a: {ports: ['1:2'], environment: [SERVICE_URL_A, 'B=${C:-${D}}'], x-runtipi: {}}}")
	f.Fuzz(func(t *testing.T, source string) {
		p, err := Open(folder.Files{"compose.yaml": {Data: []byte(source)}})
		if err != nil {
			return
		}
		for _, site := range p.Websites {
			if site.Port == "" {
				t.Errorf("the website of %q has no port", site.Service)
			}
		}
	})
}
