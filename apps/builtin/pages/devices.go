package pages

import (
	"encoding/base64"
	"fmt"
	"html/template"
	"strings"

	"dodo/apps/builtin/certs"
	"dodo/store"
	"dodo/store/util/text"
)

type deviceList struct {
	Devices []Device
	Name    string
}

func (v accountPages) showDevices(mistake error) {
	list, err := v.do.Devices.List()
	if err != nil {
		v.refuse(err)
		return
	}
	v.show("devices", v.page("Devices", deviceList{list, v.r.PostFormValue("name")}), mistake)
}

func (v accountPages) devicesPage() { v.showDevices(nil) }

type newDevice struct {
	Name, Config string
	// IsLocal means that no other machine can use it.
	IsLocal bool
	// HasKey is false if the device keeps its own, so that the text is not whole.
	HasKey   bool
	Download template.URL
	File     string
}

// addDevice answers with the configuration itself, as dodo does not keep its private key.
func (v accountPages) addDevice() {
	name, key := text.Label(v.r.PostFormValue("name")), strings.TrimSpace(v.r.PostFormValue("key"))
	config, isLocal, err := v.do.Devices.Add(name, key)
	if err != nil {
		v.showDevices(err)
		return
	}
	device := newDevice{
		Name: name, Config: config, IsLocal: isLocal, HasKey: key == "",
		Download: download(config),
		// Clients name the interface after the file, and take 15 characters.
		File: fmt.Sprintf("%.15s.conf", v.env.Name),
	}
	v.show("device", v.page("Connect "+name, device), nil)
}

func (v accountPages) askToRemoveDevice() {
	name := text.Label(v.r.PathValue("name"))
	const effect = "It leaves the private network at once. To bring it back, you must set it up again."
	v.ask("Remove "+name+"?", question{effect, "Remove " + name, "/devices"})
}

func (v accountPages) removeDevice() { v.done(v.do.Devices.Remove(v.r.PathValue("name")), "/devices") }

// download is the address of a file that a page holds itself.
func download(content string) template.URL {
	return template.URL("data:application/octet-stream;base64," + base64.StdEncoding.EncodeToString([]byte(content)))
}

func (v accountPages) downloadCA() {
	var pem []byte
	err := v.store.View(func(tx *store.Tx) error {
		pem, _ = certs.CA(tx, v.env.Domain)
		return nil
	})
	if err != nil {
		v.refuse(err)
		return
	}
	v.w.Header().Set("Content-Type", "application/x-x509-ca-cert")
	_, _ = v.w.Write(pem) // the browser may have left
}
