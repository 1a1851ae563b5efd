package apps

import (
	"testing"

	"dodo/store/util/errs"
	"dodo/store/util/expect"
)

func TestAFieldIsShownAndReadInItsNotation(t *testing.T) {
	for _, c := range []struct {
		notation    Notation
		value, text string
		typed       []string
	}{
		{SizeNotation, "512Mi", "512Mi", []string{"512MB", " 512 mb ", "512m", "512 MiB", "0.5 GB"}},
		{SizeNotation, "2Gi", "2Gi", []string{"2 GB", "2g"}},
		{LinesNotation, `["sh","-c","echo a b"]`, "sh\n-c\necho a b", []string{"sh\n\n-c\necho a b\n"}},
		{LinesNotation, `[]`, "", []string{"\n"}},
		{LinesNotation, `["one\ntwo",""]`, `["one\ntwo",""]`, nil},
		{NumbersNotation, `[80,443]`, "80\n443", []string{"80, 443"}},
		{PairsNotation, `{"A":"1=2","B":""}`, "A=1=2\nB=", []string{"B=\n A =1=2\n"}},
		{PairsNotation, `{"A":null}`, `{"A":null}`, nil},
		{YAMLNotation, `{"data":{"path":"/data"}}`, "data:\n    path: /data", []string{"data: {path: /data}"}},
		{YAMLNotation, `{}`, "", nil},
	} {
		field := Field{Notation: c.notation, Value: c.value, example: "{}"}
		expect.Equal(t, "the text of "+c.value, field.Text(), c.text)
		for _, typed := range append(c.typed, c.text, c.value) {
			value, err := field.Parse(typed)
			expect.Must(t, err)
			expect.Equal(t, "the value of "+typed, value, c.value)
		}
	}
}

func TestAMistakeInAFieldShowsNoPattern(t *testing.T) {
	for _, c := range []struct {
		field       Field
		typed, want string
	}{
		{Field{Notation: SizeNotation}, "512", `cannot be "512"; write it like 512 MB or 2 GB`},
		{Field{Notation: NumbersNotation}, "80 http", `takes whole numbers, and not "http"`},
		{Field{Notation: PairsNotation}, "A=1\nhunter2", "has no name and = in line 2"},
		{Field{Notation: YAMLNotation}, "a: [", "is not valid YAML"},
		{Field{pattern: "^[a-z]+$", example: "admin"}, "Ana", `cannot be "Ana"; write it like "admin"`},
	} {
		_, err := c.field.Parse(c.typed)
		expect.Refused(t, err, errs.Invalid, c.want)
	}
}
