package apps

import "testing"

func TestAnImageIsOneProgramWhateverItsVersion(t *testing.T) {
	for image, want := range map[string]string{
		"nginx":                        "nginx",
		"docker.io/library/nginx:1.30": "nginx",
		"nginx:1@sha256:ab12":          "nginx",
		"nginx@sha256:ab12":            "nginx",
		"localhost:5000/team/shop":     "localhost:5000/team/shop",
		"localhost:5000/team/shop:2":   "localhost:5000/team/shop",
	} {
		spec := Spec{Source: ImageChart, Values: map[string]any{"image": image}}
		if got := spec.Program(&Chart{}); got != "the image "+want {
			t.Errorf("%s is %s, want %s", image, got, want)
		}
	}
}
