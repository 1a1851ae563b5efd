package render

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"dodo/apps"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == ChildCommand {
		if Serve() != nil {
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func request(t *testing.T, values string, files ...string) Request {
	t.Helper()
	content := map[string][]byte{"Chart.yaml": []byte("apiVersion: v2\nname: c\nversion: 1.0.0\n")}
	for i := 0; i < len(files); i += 2 {
		content[files[i]] = []byte(files[i+1])
	}
	archive, err := apps.Pack(content)
	if err != nil {
		t.Fatal(err)
	}
	return Request{Chart: archive, Values: []byte(values), Name: "r", Namespace: "n", Revision: 1}
}

func TestEndlessChartFailsAlone(t *testing.T) {
	pool := NewPool()
	defer pool.Close()
	pool.timeLimit = time.Second
	_, err := pool.Render(t.Context(), request(t, "{}", "templates/a.yaml", "{{ range 99999999999 }}{{ end }}"))
	if !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), "did not render within") {
		t.Fatalf("got %v", err)
	}
	pool.timeLimit = timeLimit
	const template = "{apiVersion: v1, kind: A, v: {{ .Values.n }}}"
	result, err := pool.Render(t.Context(), request(t, `{"n": 3000000}`, "templates/a.yaml", template))
	if err != nil || string(result.Objects[0].JSON) != `{"apiVersion":"v1","kind":"A","v":3000000}` {
		t.Fatalf("got %+v, %v", result, err)
	}
}

func TestSchemaFollowsNoReferenceAndQuotesNoValue(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a reference was followed")
	}))
	defer server.Close()
	schema := `{"properties": {
		"a": {"$ref": "` + server.URL + `/s.json#/definitions/a"}, "b": {"$ref": "file:///etc/passwd"},
		"password": {"pattern": "^x"}, "mode": {"enum": ["on"]}}}`
	const values = `{"a": 1, "b": 2, "password": "hunter2", "mode": "hunter2"}`
	_, err := render(request(t, values, "values.schema.json", schema))
	if want := "value mode must be one of [\"on\"]\nvalue password must match ^x"; err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
