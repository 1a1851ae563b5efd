package domains

import (
	"slices"
	"strings"
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestADomainIsReadAsPeopleTypeIt(t *testing.T) {
	got, err := NormalizeAll([]string{" Home.TEST. ", "", "https://home.test/", "bücher.test"})
	if want := []string{"home.test", "home.test", "xn--bcher-kva.test"}; !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, typed := range []string{
		"", "home", "a..test", "192.0.2.1", "*.home.test", "a b.test", "https://home.test/path", "home.test:8080",
	} {
		_, err := Normalize(typed)
		expect.Refused(t, err, errs.Invalid, "is not a domain; write it like home.example.org")
	}
	longest := strings.Repeat("a.", 91) + "atest"
	_, err = Normalize(longest)
	expect.Must(t, err)
	_, err = NormalizeAll([]string{"a" + longest})
	expect.Refused(t, err, errs.Limit, "the domain has 188 characters, and the limit is 187")
}

func TestAnEmailAddressIsBareOrEmpty(t *testing.T) {
	expect.Must(t, CheckEmail(""))
	expect.Must(t, CheckEmail("ana+dodo@home.test"))
	for _, typed := range []string{"ana", "Ana <ana@home.test>", "ana@home.test, ben@home.test"} {
		expect.Refused(t, CheckEmail(typed), errs.Invalid, "is not an email address")
	}
}
