package web

import (
	"encoding/base64"
	"fmt"
	"html/template"
	"strings"

	"github.com/skip2/go-qrcode"

	"dodo/apps/builtin/certs"
	"dodo/store"
	"dodo/store/util/text"
)

type deviceList struct {
	Devices []Device
	Name    string
}

func (v *visit) showDevices(mistake error) {
	list, err := v.do.Devices()
	if err != nil {
		v.refuse(err)
		return
	}
	v.show("devices", v.page("Devices", deviceList{list, v.r.PostFormValue("name")}), mistake)
}

func (v *visit) devicesPage() { v.showDevices(nil) }

type newDevice struct {
	Name, Config, Warning string
	// HasKey is false if the device keeps its own, so that the text is not whole.
	HasKey   bool
	Download template.URL
	File     string
}

// addDevice answers with the configuration itself, as dodo does not keep its private key.
func (v *visit) addDevice() {
	name, key := text.Label(v.r.PostFormValue("name")), strings.TrimSpace(v.r.PostFormValue("key"))
	config, warning, err := v.do.AddDevice(name, key)
	if err != nil {
		v.showDevices(err)
		return
	}
	if warning != "" {
		warning = capital(warning)
	}
	encoded := base64.StdEncoding.EncodeToString([]byte(config))
	device := newDevice{
		Name: name, Config: config, Warning: warning, HasKey: key == "",
		Download: template.URL("data:application/octet-stream;base64," + encoded),
		// Clients name the interface after the file, and take 15 characters.
		File: fmt.Sprintf("%.15s.conf", v.env.Name),
	}
	v.show("device", v.page("Connect "+name, device), nil)
}

func (v *visit) removeDevice() {
	if err := v.do.RemoveDevice(v.r.PathValue("name")); err != nil {
		v.refuse(err)
		return
	}
	v.redirect("/devices")
}

// qrImage draws a QR code as inline SVG.
func qrImage(content string) (template.HTML, error) {
	code, err := qrcode.New(content, qrcode.Medium)
	if err != nil {
		return "", err
	}
	var path strings.Builder
	rows := code.Bitmap()
	for y, row := range rows {
		for x, dark := range row {
			if dark {
				fmt.Fprintf(&path, "M%d %dh1v1h-1z", x, y)
			}
		}
	}
	const svg = `<svg class="qr" role="img" aria-label="QR code of the configuration" viewBox="0 0 %d %[1]d" ` +
		`shape-rendering="crispEdges"><path d="%s"/></svg>`
	return template.HTML(fmt.Sprintf(svg, len(rows), path.String())), nil
}

func (v *visit) downloadCA() {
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
