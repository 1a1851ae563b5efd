package secretfile

import "testing"

func TestAVariableKeepsItsExactValue(t *testing.T) {
	for _, want := range []string{"abc", "abc\n", "\n", "abc\r\n", "a\rb", "\ufeffabc", "a\nb\n", " a "} {
		stored := Exact(want)
		if got, err := asText(stored); got != want || string(AsGiven(stored)) != want {
			t.Errorf("%q came back as %q, %v", want, got, err)
		}
	}
	// One that was set with echo loses its line end.
	if got, err := asText([]byte("abc\r\n")); got != "abc" {
		t.Errorf("got %q, %v", got, err)
	}
}
