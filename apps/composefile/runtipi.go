package composefile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

// Runtipi's apps share a media folder, which is below runtipiRoot on their host.
const (
	runtipiRoot  = "/runtipi"
	runtipiMedia = "media"
)

// runtipiConfig is the config.json beside a compose file.
type runtipiConfig struct {
	Description string `json:"short_desc"`
	NoGUI       bool   `json:"no_gui"`
	Fields      []struct {
		Type     string `json:"type"`
		Label    string `json:"label"`
		Variable string `json:"env_variable"`
		Required bool   `json:"required"`
		Default  any    `json:"default"`
		Min      int    `json:"min"`
		Encoding string `json:"encoding"`
	} `json:"form_fields"`
	Version int `json:"tipi_version"`
	Port    int `json:"port"`
}

func runtipiVariables(at Place, host, port string) map[string]string {
	return map[string]string{
		"APP_ID": at.App, "APP_DATA_DIR": ".", "ROOT_FOLDER_HOST": runtipiRoot, "APP_PORT": port,
		"APP_PROTOCOL": "https", "APP_EXPOSED": "true", "APP_DOMAIN": host, "APP_HOST": host,
		"APP_EXPOSED_DOMAIN": host, "APP_LOCAL_DOMAIN": host, "INTERNAL_IP": host, "LOCAL_DOMAIN": at.Domain,
		"TIPI_UID": "1000", "TIPI_GID": "1000", "DNS_IP": "",
		// These are Umbrel's.
		"DEVICE_DOMAIN_NAME": host, "DEVICE_HOSTNAME": host, "UMBREL_ROOT": runtipiRoot,
	}
}

func (p *Project) readRuntipi() {
	var config runtipiConfig
	if source, err := text.Decode(p.Files["config.json"].Data); err == nil {
		_ = json.Unmarshal([]byte(source), &config) // a file of this name may be any program's
	}
	marks := []string{"${APP_DATA_DIR}", "tipi_main_network", "x-runtipi", "runtipi.managed", umbrelProxy + ":"}
	for _, mark := range marks {
		p.isRuntipi = p.isRuntipi || config.Version > 0 || strings.Contains(p.source, mark)
	}
	if !p.isRuntipi {
		return
	}
	own := runtipiVariables(Place{}, "", "")
	p.dropVariables(func(name string) bool {
		_, isOwn := own[name]
		return isOwn
	})
	p.Description, p.Defaults["TZ"] = config.Description, "UTC"
	p.port = strconv.Itoa(cmp.Or(config.Port, 8080))
	p.readForm(config)
	p.SharedFolders = map[string]string{
		runtipiRoot + "/media": runtipiMedia, runtipiRoot + "/data/storage": runtipiMedia,
	}
	if strings.Contains(p.source, "${ROOT_FOLDER_HOST}/media") ||
		strings.Contains(p.source, "${UMBREL_ROOT}/data/storage") {
		p.SharedVolumes = append(p.SharedVolumes, runtipiMedia)
	}
	for _, s := range p.services {
		marked := yamldoc.Mapping(s.keys["x-runtipi"])
		port := strings.ReplaceAll(spell(marked["internal_port"]), "${APP_PORT}", p.port)
		if marked["is_main"] == true && isNumber.MatchString(port) && !config.NoGUI && !s.isDatabase(port) {
			p.Websites = []Website{{Service: s.name, Port: port}}
		}
	}
}

func (p *Project) readForm(config runtipiConfig) {
	for _, field := range config.Fields {
		v := p.variable(field.Variable)
		v.Description = field.Label
		switch {
		case field.Type == "random":
			v.Generate = fmt.Sprint(cmp.Or(field.Encoding, "hex"), "-", cmp.Or(field.Min, 32))
		case field.Type == "password" && field.Required && field.Default == nil:
			v.Generate = "letters-32"
		case field.Default != nil:
			v.Default = spell(field.Default)
			p.Defaults[v.Name] = strings.ReplaceAll(v.Default, "$", "$$")
		case field.Type == "boolean":
			v.Default, p.Defaults[v.Name] = "false", "false"
		default:
			v.Required = field.Required
		}
	}
}
