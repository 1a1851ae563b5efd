package pages

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/skip2/go-qrcode"

	"dodo/store/util/text"
)

//go:embed templates static icons
var files embed.FS

var assets = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
})

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"asset": assetURL, "icon": icon, "qr": qrImage,
	"when": text.When, "stamp": text.Stamp, "bytes": text.Bytes, "count": text.Count,
	"label": label, "words": inPageWords, "has": slices.Contains[[]string], "join": strings.Join,
	"bare": func(url string) string { return strings.TrimPrefix(url, "https://") },
}).ParseFS(files, "templates/*.html"))

// assetURL changes with the file, so that browsers can keep it for good.
func assetURL(name string) (string, error) {
	data, err := fs.ReadFile(files, "static/"+name)
	return fmt.Sprintf("/static/%s?v=%.4x", name, sha256.Sum256(data)), err
}

// icon is the drawing of a source in the catalogue, or else the first letter of a name.
func icon(source, name string) template.HTML {
	const hues = 8
	drawing, err := fs.ReadFile(files, "icons/"+source+".svg")
	if err != nil {
		source, drawing = name, []byte(template.HTMLEscapeString(strings.ToUpper(text.Label(name + "x")[:1])))
	}
	hue := sha256.Sum256([]byte(source))[1] % hues
	return template.HTML(fmt.Sprintf(`<span class="icon hue%d" aria-hidden="true">%s</span>`, hue, drawing))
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
	const svg = `<svg class="qr" role="img" aria-label="QR code" viewBox="0 0 %d %[1]d" ` +
		`shape-rendering="crispEdges"><path d="%s"/></svg>`
	return template.HTML(fmt.Sprintf(svg, len(rows), path.String())), nil
}
