package composefile

import (
	"maps"
	"slices"
	"strings"
)

// umbrelProxy is the service that stands for Umbrel's own proxy, which asks visitors to sign in.
const umbrelProxy = "app_proxy"

// readUmbrel adds to readRuntipi, as Umbrel's apps have most of its variables.
func (p *Project) readUmbrel() {
	i := slices.IndexFunc(p.services, func(s service) bool { return s.name == umbrelProxy && s.keys["image"] == nil })
	if i < 0 {
		return
	}
	proxy := map[string]string{}
	for _, env := range pairs(p.services[i].keys["environment"]) {
		proxy[env.key] = env.value
	}
	p.services, p.Omitted = slices.Delete(p.services, i, i+1), []string{umbrelProxy}
	p.NeedsSignIn = proxy["PROXY_AUTH_ADD"] != "false"
	for _, s := range p.services {
		isBehind := strings.HasSuffix(proxy["APP_HOST"], "_"+s.name+"_1") || len(p.services) == 1
		if isBehind && isNumber.MatchString(proxy["APP_PORT"]) {
			p.Websites = []Website{{Service: s.name, Port: proxy["APP_PORT"]}}
		}
	}
	for i, v := range p.Variables {
		if v.Name == "APP_PASSWORD" || v.Name == "APP_SEED" {
			p.Variables[i].Generate = "hex-64"
		}
	}
}

// readCasaOS fills the variables that CasaOS would. Its AppID is in the paths of data, so it is the same under any
// name.
func (p *Project) readCasaOS() {
	if strings.Contains(p.source, "x-casaos") {
		maps.Copy(p.Defaults, map[string]string{"AppID": "app", "PUID": "1000", "PGID": "1000", "TZ": "UTC"})
	}
}
