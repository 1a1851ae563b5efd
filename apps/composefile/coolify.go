package composefile

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"dodo/store/util/text"
)

var (
	coolifyHeader  = regexp.MustCompile(`(?m)^# (?:(slogan|documentation|category): *(.*?)\s*$|(port): *(\d+))`)
	coolifyAddress = regexp.MustCompile(`^SERVICE_(URL|FQDN)_(.+?)(?:_(\d{1,5}))?$`)
	secretName     = regexp.MustCompile(`(?i)pass|secret|token|key($|[^b])|pw`)
	coolifySecret  = regexp.MustCompile(
		`^SERVICE_(PASSWORD(?:WITHSYMBOLS)?|BASE64|REALBASE64|HEX|USER|LOWERCASEUSER)_(?:(32|64|128)_)?\w`)
)

// coolifyKind returns the kind of secret that a variable's name asks for, if it asks for one.
func coolifyKind(name string) string {
	m := coolifySecret.FindStringSubmatch(name)
	if m == nil {
		return ""
	}
	switch size := cmp.Or(m[2], "32"); m[1] {
	case "USER", "LOWERCASEUSER":
		return "name-16"
	case "HEX":
		return "hex-" + size
	case "REALBASE64":
		return "base64-" + size
	case "PASSWORDWITHSYMBOLS":
		return "symbols-" + size
	default: // Coolify's BASE64 is letters and digits too
		return "letters-" + size
	}
}

// supabaseRoles are those of the tokens that Coolify signs with supabaseKey.
var supabaseRoles = map[string]string{"SERVICE_SUPABASEANON_KEY": "anon", "SERVICE_SUPABASESERVICE_KEY": "service_role"}

const supabaseKey = "SERVICE_PASSWORD_JWT"

func (p *Project) readCoolify() {
	header := map[string]string{}
	for _, m := range coolifyHeader.FindAllStringSubmatch(p.source, -1) {
		header[m[1]+m[3]] = cmp.Or(header[m[1]+m[3]], m[2]+m[4])
	}
	isCoolify := header["slogan"]+header["documentation"]+header["category"] != ""
	// Coolify asks for a value by a variable's name alone.
	for _, s := range p.services {
		for _, env := range pairs(s.keys["environment"]) {
			if env.value == "" && coolifyKind(env.key) != "" {
				p.variable(env.key)
			}
			if env.value == "" || strings.HasPrefix(env.value, "/") || strings.Contains(env.value, env.key) {
				p.addAddress(env.key, s, env.value, header["port"])
			}
		}
	}
	for i, v := range p.Variables {
		p.Variables[i].Generate = coolifyKind(v.Name)
		isCoolify = isCoolify || p.Variables[i].Generate != ""
		p.addNamedAddress(v.Name, header["port"])
	}
	if !isCoolify && len(p.addresses) == 0 {
		return
	}
	p.Description = header["slogan"]
	p.dropVariables(func(name string) bool {
		return coolifyAddress.MatchString(name) || strings.HasPrefix(name, "SERVICE_NAME_") || supabaseRoles[name] != ""
	})
	p.shareDefaults(header["slogan"]+header["category"] != "")
	if len(p.Websites) == 0 && len(p.services) == 1 && header["port"] != "" &&
		!p.services[0].isDatabase(header["port"]) {
		p.Websites = []Website{{Service: p.services[0].name, Port: header["port"]}}
	}
}

// addAddress gives a service a website, if a variable is one of Coolify's for an address.
func (p *Project) addAddress(variable string, s service, value, firstPort string) {
	m := coolifyAddress.FindStringSubmatch(variable)
	if m == nil || len(p.Websites) == maxServices {
		return
	}
	site := Website{Service: s.name, Port: m[3], Label: text.Label(m[2])}
	if strings.HasPrefix(value, "/") {
		site.Path = strings.TrimSuffix(value, "/")
	}
	if len(p.Websites) == 0 {
		site.Port = cmp.Or(site.Port, firstPort)
	}
	i := slices.IndexFunc(p.Websites, func(other Website) bool {
		return other.Label == site.Label && other.Path == site.Path
	})
	if i < 0 {
		site.Port = cmp.Or(site.Port, s.firstPort(), s.usualPort())
		i, p.Websites = len(p.Websites), append(p.Websites, site)
	}
	if _, isKnown := p.addresses[variable]; !isKnown {
		p.addresses[variable] = i
	}
}

// addNamedAddress is for a variable that is only used. Its website is that of the service of its name or, if there is
// none, of the first that uses it.
func (p *Project) addNamedAddress(variable, firstPort string) {
	m := coolifyAddress.FindStringSubmatch(variable)
	if m == nil || len(p.addresses) > maxServices {
		return
	}
	i := slices.IndexFunc(p.services, func(s service) bool { return text.Label(s.name) == text.Label(m[2]) })
	if i < 0 {
		i = slices.IndexFunc(p.services, func(s service) bool {
			return slices.ContainsFunc(pairs(s.keys["environment"]), func(env pair) bool {
				return strings.Contains(env.value, variable)
			})
		})
	}
	if i >= 0 {
		p.addAddress(variable, p.services[i], "", firstPort)
	}
}

// shareDefaults does as Coolify, which keeps one value of each variable for all services: its first default, or what
// a service sets it to. In its own templates, the text after :? is a default too.
func (p *Project) shareDefaults(isTemplate bool) {
	set := map[string]string{}
	for _, s := range p.services {
		for _, env := range pairs(s.keys["environment"]) {
			set[env.key] = cmp.Or(set[env.key], env.value)
		}
	}
	for i, v := range p.Variables {
		switch {
		case !isTemplate || v.Default != "" || v.demanded == "":
		case !secretName.MatchString(v.Name):
			p.Variables[i].Default = v.demanded
		case !strings.Contains(v.demanded, " "):
			// With a sample in the template, it is the app's own password, and all would know it.
			p.Variables[i].Generate = cmp.Or(v.Generate, "letters-32")
		}
		if value := cmp.Or(p.Variables[i].Default, set[v.Name]); value != "" {
			p.Defaults[v.Name] = value
		}
	}
}

func (p *Project) provideCoolify(provided map[string]string, at Place) {
	for variable, i := range p.addresses {
		provided[variable] = at.HostOf(p.Websites[i])
		if strings.HasPrefix(variable, "SERVICE_URL_") {
			provided[variable] = "https://" + provided[variable]
		}
	}
	for _, v := range p.Variables {
		if name, isVolume := strings.CutPrefix(v.Name, "COOLIFY_VOLUME_"); isVolume {
			provided[v.Name] = "./" + text.Label(name)
		}
	}
	for _, s := range p.services {
		provided["SERVICE_NAME_"+strings.ToUpper(strings.ReplaceAll(text.Label(s.name), "-", "_"))] = s.name
	}
}

// Tokens are the variables that are signed with one of those that an app has been given.
func (p *Project) Tokens(given map[string]string) map[string]string {
	tokens := map[string]string{}
	for variable, role := range supabaseRoles {
		if key := given[supabaseKey]; key != "" {
			tokens[variable] = supabaseToken(key, role)
		}
	}
	return tokens
}

// supabaseToken has fixed times, so that it stays the same for as long as its key does.
func supabaseToken(key, role string) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." +
		encode([]byte(`{"iss":"supabase","iat":1700000000,"exp":4800000000,"role":"`+role+`"}`))
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(signed))
	return signed + "." + encode(mac.Sum(nil))
}
