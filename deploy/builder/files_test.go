package builder

import (
	"bytes"
	"io"
	"testing"

	"dodo/store/util/expect"
)

func TestABuilderCannotSendMoreThanTheLimitWithItsResult(t *testing.T) {
	for size, want := range map[int]int{100: 1, maxResults: 0} {
		packed, err := packFiles(map[string][]byte{"index.json": make([]byte, size)})
		expect.Must(t, err)
		var output boundedBuffer
		_, err = io.Copy(&output, packed)
		expect.Must(t, err)
		expect.Equal(t, "the number of files", len(unpackFiles(bytes.NewReader(output))), want)
		expect.Equal(t, "whether it is bounded", len(output) <= maxResults, true)
	}
}
