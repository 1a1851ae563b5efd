package cmdline

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSplitCommand(t *testing.T) {
	for raw, want := range map[string][]string{
		`  env   create home `:     {"env", "create", "home"},
		`a '' ""`:                  {"a", "", ""},
		`--set m="a b" 'm=c d'`:    {"--set", "m=a b", "m=c d"},
		`m=a\ b m=C:\dir a\.b=$x*`: {"m=a b", `m=C:\dir`, `a\.b=$x*`},
		`"say \"hi\" \n"`:          {`say "hi" \n`},
		`m={"a":1}`:                nil,
		`m=it's`:                   nil,
		`m=l'eau d'or`:             nil,
	} {
		got, err := Split(raw)
		if !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%s: got %q, %v", raw, got, err)
		}
	}
}

func TestQuotedWordsSurvive(t *testing.T) {
	alphabet, random := []rune("a ='\"\\$\n,{ü"), rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		words := make([]string, 1+random.IntN(3))
		var quoted []string
		for i := range words {
			for range random.IntN(5) {
				words[i] += string(alphabet[random.IntN(len(alphabet))])
			}
			// The two ways in which programs put a quote inside quotes.
			quoted = append(quoted, "'"+strings.ReplaceAll(words[i], "'", []string{`'\''`, `'"'"'`}[i%2])+"'")
		}
		if got, err := Split(strings.Join(quoted, " ")); !slices.Equal(got, words) {
			t.Fatalf("%s: got %q, %v", quoted, got, err)
		}
	}
}

func TestAMisplacedQuoteIsNamedAndGuessedPast(t *testing.T) {
	for line, reason := range map[string]string{
		`m=it's --json`:       "is never closed",
		`m=l'eau --json d'or`: "in the middle of a word",
		`"open --json`:        "is never closed",
	} {
		if _, err := Split(line); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v", line, err)
		}
		if got := Guess(line); !slices.Equal(got, strings.Fields(line)) {
			t.Errorf("%s: guessed %q", line, got)
		}
	}
}
