package providertest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// ZoneID is that of the zone at Cloudflare.
const ZoneID = "023e105f4ecef8ad"

const cloudflareRecords = "/zones/" + ZoneID + "/dns_records"

func cloudflareError(w http.ResponseWriter, status, code int, message string) {
	sendJSON(w, status, object{"success": false, "result": nil, "errors": []object{{"code": code, "message": message}}})
}

func cloudflareResult(w http.ResponseWriter, result any, info object) {
	sendJSON(w, http.StatusOK, object{"success": true, "errors": []object{}, "result": result, "result_info": info})
}

func (a *API) serveCloudflare(w http.ResponseWriter, r *http.Request) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch id, isOne := strings.CutPrefix(r.URL.Path, cloudflareRecords+"/"); {
	case a.isBusy(w):
		cloudflareError(w, http.StatusTooManyRequests, 971, "Please wait and consider throttling your request speed")
	case token != Secret && token != ReadOnly:
		cloudflareError(w, http.StatusForbidden, 9109, "Invalid access token")
	case r.Method != http.MethodGet && token == ReadOnly:
		cloudflareError(w, http.StatusForbidden, 10000, "Authentication error")
	case r.URL.Path == "/zones" && r.FormValue("name") == a.Zone:
		cloudflareResult(w, []object{{"id": ZoneID, "name": a.Zone}}, object{"total_pages": 1})
	case r.URL.Path == "/zones":
		cloudflareResult(w, []object{}, object{"total_pages": 0})
	case r.URL.Path == cloudflareRecords && r.Method == http.MethodGet:
		a.listCloudflare(w, r)
	case r.URL.Path == cloudflareRecords && r.Method == http.MethodPost:
		a.createCloudflare(w, r)
	case isOne && r.Method == http.MethodDelete && a.remove(id):
		sendJSON(w, http.StatusOK, object{"result": object{"id": id}})
	default:
		cloudflareError(w, http.StatusNotFound, 81044, "Record does not exist.")
	}
}

func (a *API) listCloudflare(w http.ResponseWriter, r *http.Request) {
	page, _ := strconv.Atoi(r.FormValue("page"))
	pages, list := slices.Collect(slices.Chunk(a.records, pageSize)), []object{}
	if page = max(page, 1); page <= len(pages) {
		for _, one := range pages[page-1] {
			priority, content := one.split()
			item := object{
				"id": one.id, "name": one.name(), "type": one.kind(), "content": content, "ttl": one.Header().Ttl,
				"proxied": one.proxied,
			}
			if priority != "" {
				item["priority"] = json.Number(priority)
			}
			list = append(list, item)
		}
	}
	cloudflareResult(w, list, object{"page": page, "per_page": pageSize, "total_pages": len(pages)})
}

func (a *API) createCloudflare(w http.ResponseWriter, r *http.Request) {
	var asked struct {
		Name, Type, Content string
		TTL, Priority       int
		Proxied             bool
		Data                struct {
			Priority, Weight, Port, Flags int
			Target, Tag, Value            string
		}
	}
	err := json.NewDecoder(r.Body).Decode(&asked)
	if err != nil || asked.TTL != 1 && (asked.TTL < 60 || asked.TTL > 86400) {
		cloudflareError(w, http.StatusBadRequest, 9021, "TTL must be between 60 and 86400 seconds, or 1 for Automatic.")
		return
	}
	switch data := asked.Data; asked.Type {
	case "MX":
		asked.Content = fmt.Sprint(asked.Priority, " ", asked.Content)
	case "SRV":
		asked.Content = fmt.Sprintf("%d %d %d %s", data.Priority, data.Weight, data.Port, data.Target)
	case "CAA":
		asked.Content = fmt.Sprintf("%d %s %q", data.Flags, data.Tag, data.Value)
	}
	line := fmt.Sprintf("%s. %d %s %s", asked.Name, asked.TTL, asked.Type, asked.Content)
	rr, _ := dns.NewRR(line) // add refuses nil
	if err := a.add(rr, asked.Proxied); err != nil {
		cloudflareError(w, http.StatusBadRequest, 81053, err.Error())
		return
	}
	cloudflareResult(w, object{"id": strconv.Itoa(a.lastID)}, nil)
}
