package appedit

import (
	"strings"
	"testing"
)

func FuzzParseVolume(f *testing.F) {
	for _, seed := range []string{"/data", "/data:5Gi", "uploads:/srv/uploads:5Gi", "/host:/data"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		name, path, size, err := parseVolume(typed)
		isWhole := strings.HasSuffix(name+":"+path+":"+size, typed) || strings.HasSuffix(name+":"+path, typed)
		if err == nil && (path[0] != '/' || !isWhole) {
			t.Fatalf("got %q, %q, %q", name, path, size)
		}
	})
}
