// Package redact keeps secrets, and the logs of pods, out of what users are shown.
package redact

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"dodo/store/util/errs"
)

// Redactor hides secrets in what charts, pods and the cluster say.
type Redactor []term

// term is a secret or, if it is public, a text that the app's own file shows to every reader.
type term struct {
	text   string
	public bool
}

// minSecret spares every "1" and "on". Hiding those would garble the text, and show what the secret is.
const minSecret = 4

// Add also covers the forms in which a secret is most often quoted back.
func (r *Redactor) Add(secret string) {
	quoted := strconv.Quote(secret)
	encoded := base64.StdEncoding.EncodeToString([]byte(secret))
	*r = append(*r, term{text: secret}, term{text: quoted[1 : len(quoted)-1]}, term{text: encoded})
	if strings.Contains(secret, "$") {
		*r = append(*r, term{text: strings.ReplaceAll(secret, "$", "$$")}) // as in a container's command
	}
	for line := range strings.Lines(secret) {
		if line := strings.TrimSpace(line); len(line) >= 8 {
			*r = append(*r, term{text: line})
		}
	}
}

// Show keeps texts readable even if a secret is the same as one of them, or as a part of one.
func (r *Redactor) Show(texts ...string) {
	for _, text := range texts {
		*r = append(*r, term{text: text, public: true})
	}
}

// ShowValues does the same for a chart's values, before any secret is put into them.
func (r *Redactor) ShowValues(values any) {
	switch v := values.(type) {
	case string:
		r.Show(v)
	case []any:
		for _, item := range v {
			r.ShowValues(item)
		}
	case map[string]any:
		for _, item := range v {
			r.ShowValues(item)
		}
	}
}

// Text returns s with [secret] in the place of each.
func (r Redactor) Text(s string) string {
	secrets := slices.DeleteFunc(slices.Clone(r), func(t term) bool { return t.public || len(t.text) < minSecret })
	// One secret may lie within another, so the longest goes first.
	slices.SortFunc(secrets, func(a, b term) int { return len(b.text) - len(a.text) })
	for _, secret := range secrets {
		if strings.Contains(s, secret.text) {
			s = hideOutside(s, secret.text, r.wordsAround(secret.text))
		}
		if strings.Contains(s, "…") && !slices.Contains(r.wordsAround(secret.text), secret.text) {
			s = hideCutOff(s, secret.text)
		}
	}
	return s
}

// wordsAround returns each place in which a public text holds the secret, widened to whole words.
func (r Redactor) wordsAround(secret string) (words []string) {
	inWord := func(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }
	for _, t := range r {
		for rest := t.text; t.public; {
			before, after, found := strings.Cut(rest, secret)
			if !found {
				break
			}
			head := before[len(strings.TrimRightFunc(before, inWord)):]
			tail := after[:len(after)-len(strings.TrimLeftFunc(after, inWord))]
			words, rest = append(words, head+secret+tail), after
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// hideOutside hides a secret wherever it is not part of one of the words.
func hideOutside(s, secret string, words []string) string {
	var pairs []string
	for _, word := range words {
		pairs = append(pairs, word, word)
	}
	return strings.NewReplacer(append(pairs, secret, "[secret]")...).Replace(s)
}

// hideCutOff hides the start of a secret where text.Shorten has cut off the rest.
func hideCutOff(s, secret string) string {
	parts := strings.Split(s, "…")
	for i, part := range parts[:len(parts)-1] {
		for n := min(len(secret), len(part)); n >= minSecret; n-- {
			if before, ok := strings.CutSuffix(part, secret[:n]); ok {
				parts[i] = before + "[secret]"
				break
			}
		}
	}
	return strings.Join(parts, "…")
}

// Error keeps err as it is, with its type, unless it holds a secret.
func (r Redactor) Error(err error) error {
	if err != nil && r.Text(err.Error()) != err.Error() {
		return errs.CodeOf(err).Errorf("%s", r.Text(err.Error())).Step(r.Text(errs.HintOf(err)))
	}
	return err
}
