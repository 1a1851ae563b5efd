package providertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

type porkbunRequest struct{ APIKey, SecretAPIKey, Name, Type, Content, TTL, Prio string }

func porkbunError(w http.ResponseWriter, message string) {
	sendJSON(w, http.StatusBadRequest, object{"status": "ERROR", "message": message})
}

// servePorkbun has no pages and no keys that may only read. The nearest is a domain that is closed to the API.
func (a *API) servePorkbun(w http.ResponseWriter, r *http.Request) {
	var asked porkbunRequest
	err := json.NewDecoder(r.Body).Decode(&asked)
	switch id, isDelete := strings.CutPrefix(r.URL.Path, "/dns/delete/"+a.Zone+"/"); {
	case a.isBusy(w):
		http.Error(w, "<html>503 Service Temporarily Unavailable</html>", http.StatusServiceUnavailable)
	case err != nil || r.Method != http.MethodPost:
		porkbunError(w, "All HTTP requests must use POST.")
	case asked.APIKey == ID && asked.SecretAPIKey == ReadOnly:
		porkbunError(w, "Domain is not opted in to API access.")
	case asked.APIKey != ID || asked.SecretAPIKey != Secret:
		porkbunError(w, "Invalid API key. (002)")
	case r.URL.Path == "/dns/retrieve/"+a.Zone:
		a.listPorkbun(w)
	case r.URL.Path == "/dns/create/"+a.Zone:
		a.createPorkbun(w, asked)
	case isDelete && a.remove(id):
		sendJSON(w, http.StatusOK, object{"status": "SUCCESS"})
	default:
		porkbunError(w, "Invalid domain.")
	}
}

func (a *API) listPorkbun(w http.ResponseWriter) {
	list := []object{}
	for _, one := range a.records {
		priority, content := one.split()
		if txt, ok := one.RR.(*dns.TXT); ok {
			content = strings.Join(txt.Txt, "")
		}
		item := object{
			"id": one.id, "name": one.name(), "type": one.kind(), "content": content,
			"ttl": fmt.Sprint(one.Header().Ttl), "prio": nil,
		}
		if priority != "" {
			item["prio"] = priority
		}
		list = append(list, item)
	}
	sendJSON(w, http.StatusOK, object{"status": "SUCCESS", "records": list})
}

func (a *API) createPorkbun(w http.ResponseWriter, asked porkbunRequest) {
	ttl, _ := strconv.Atoi(asked.TTL)
	if asked.Type == "TXT" {
		asked.Content = `"` + asked.Content + `"`
	}
	name := strings.TrimPrefix(asked.Name+"."+a.Zone, ".")
	rr, _ := dns.NewRR(fmt.Sprintf("%s. %d %s %s %s", name, max(ttl, 600), asked.Type, asked.Prio, asked.Content))
	if err := a.add(rr, false); err != nil {
		porkbunError(w, "Create error: We were unable to create the DNS record.")
		return
	}
	sendJSON(w, http.StatusOK, object{"status": "SUCCESS", "id": a.lastID})
}
