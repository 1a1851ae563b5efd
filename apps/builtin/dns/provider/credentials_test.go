package provider

import (
	"strings"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestCredentialsAreReadAsPeopleSaveThem(t *testing.T) {
	aws, token := Credentials{ID: "AKID", Secret: "s3cr3t"}, Credentials{Secret: "s3cr3t"}
	tsig := Credentials{ID: "dodo.", Secret: "czNjcjN0Cg==", Algorithm: "hmac-sha256.", Endpoint: "ns.a.test:53"}
	for _, c := range []struct {
		provider, file string
		want           Credentials
	}{
		{"cloudflare", "s3cr3t\n", token},
		{"cloudflare", "\ufeff# certbot\r\ndns_cloudflare_api_token = s3cr3t\r\n", token},
		{"cloudflare", "CLOUDFLARE_API_TOKEN=s3cr3t # for dodo", token},
		{"cloudflare", `export CF_DNS_API_TOKEN="s3cr3t"`, token},
		{"cloudflare", "\xff\xfes\x003\x00c\x00r\x003\x00t\x00\r\x00\n\x00", token},
		{"route53", "[default]\naws_access_key_id = AKID\naws_secret_access_key = s3cr3t\nregion = eu-west-1\n", aws},
		{"route53", "\ufeffAccess key ID,Secret access key\r\nAKID,s3cr3t\r\n", aws},
		{"porkbun", "apikey=AKID\nsecretapikey=s3cr3t", aws},
		{"rfc2136", "SERVER=ns.a.test\nKEY=dodo:czNjcjN0Cg==", tsig},
		{"rfc2136", "server=ns.a.test\nkey \"dodo\" {\n" +
			"\talgorithm hmac-sha256;\n\tsecret \"czNjcjN0Cg==\";\n};\n", tsig},
		{"rfc2136", "RFC2136_NAMESERVER=ns.a.test:53\nRFC2136_TSIG_KEY=dodo\nRFC2136_TSIG_SECRET=czNjcjN0Cg==", tsig},
	} {
		got, err := ReadCredentials(c.provider, []byte(c.file))
		expect.Must(t, err)
		expect.Equal(t, c.file, got, c.want)
	}
}

func TestBadCredentialsAreRefusedAndNotRepeated(t *testing.T) {
	for _, c := range [][3]string{
		{"cloudflare", "", "a part is missing"},
		{"cloudflare", "CF_API_KEY=s3cr3t", "opens the whole account"},
		{"cloudflare", "Bearer s3cr3t", "line 1 is none that dodo knows"},
		{"cloudflare", "token=s3cr3t\nendpoint=ftp://s3cr3t", "no plain web address"},
		{"porkbun", "s3cr3t", "a part is missing"},
		{"route53", "[a]\naws_secret_access_key=s3cr3t\n[b]\naws_secret_access_key=s3cr3t2", "line 4 gives a second"},
		{"route53", "aws_secret_access_key=s3cr3t old", "line 1 has a space"},
		{"rfc2136", "key=dodo:s3cr3t==", "the server is missing"},
		{"rfc2136", "server=a\nkey=dodo:s3cr3t!", "a secret in base64"},
		{"rfc2136", "server=a\nkey=hmac-md5:dodo:s3cr3t==", "algorithm is none of"},
	} {
		_, err := ReadCredentials(c[0], []byte(c[1]))
		expect.Refused(t, err, errs.Invalid, c[2], Forms[c[0]])
		if strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("the error has the secret: %v", err)
		}
	}
}

func FuzzReadCredentials(f *testing.F) {
	f.Add("SERVER=ns.a.test\nKEY=dodo:czNjcjN0Cg==")
	f.Add("Access key ID,Secret access key\nAKID,s3cr3t")
	f.Fuzz(func(t *testing.T, file string) {
		for _, name := range Names {
			c, err := ReadCredentials(name, []byte(file))
			if err == nil && (c.Secret == "" || !plainValue.MatchString(c.ID+c.Secret+c.Session+c.Endpoint)) {
				t.Errorf("%s accepts %+v", name, c)
			}
		}
	})
}
