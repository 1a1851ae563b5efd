package term

import (
	"bytes"
	"testing"
	"testing/iotest"
)

// What is typed reads the same however the network cuts it up.
func FuzzTyped(f *testing.F) {
	f.Add([]byte("one\r\ntwo\rthree\n\x04rest"))
	f.Add([]byte("a\x03"))
	f.Fuzz(func(t *testing.T, keys []byte) {
		whole, err := readTyped(bytes.NewReader(keys), 100)
		single, singleErr := readTyped(iotest.OneByteReader(bytes.NewReader(keys)), 100)
		same := (err == nil) == (singleErr == nil) && bytes.Equal(whole, single)
		if !same || bytes.ContainsAny(whole, "\r\x03\x04") {
			t.Fatalf("%q, %v at once; %q, %v by the byte", whole, err, single, singleErr)
		}
	})
}
