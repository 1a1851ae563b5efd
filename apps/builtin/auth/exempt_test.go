package auth

import (
	"net/url"
	"strings"
	"testing"

	"dodo/store/util/expect"
)

func TestExemptURLs(t *testing.T) {
	for want, uris := range map[bool]string{
		true: `/api /api/ /api/x;jsessionid=1 /api/;a=1/x /api/100%25 /api/50%25%20off /api/a%2Fb /api/DOMAIN%5Cana
			/api/v1...v2 /api/..hidden /api/end.. /api/./x /api/https%253A%252F%252Fexample.org /api/caf%C3%A9
			/api/caf%E9 /api/x?to=../y /api//x /~ana/x /%7Eana/x`,
		false: `/ /apis /api;x /api%2Fx /x/api /api/.. /api/../x /api/%2e%2E/x /api/.%2e/x /api/..;/x /api/..;a=1/x
			/api/x;/../../y /api/..%3B/x /api/..%2Fx /api/x%2F..%2F..%2Fy /api/..%5Cx /api/x%5C..%5C..%5Cy /api/..\x
			/api/%252e%252e/x /api/%25%32%65%25%32%65/x /api/100%25/%252e%252e/%252e%252e/x /api/..%20/x /api/.%09./x
			/api/..%00x /api/..%3Fx /api/....//x /api/%2525252525252e%2525252525252e/x`,
	} {
		for uri := range strings.FieldsSeq(uris) {
			u, err := url.ParseRequestURI(uri)
			expect.Must(t, err)
			if got := isExemptURL(u, []string{"/api", "/~ana"}); got != want {
				t.Errorf("%s is exempt: %v, want %v", uri, got, want)
			}
		}
	}
}
