package apps

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"dodo/store/util/errs"
	"dodo/store/util/text"
	"dodo/store/util/yamldoc"
)

// Notation is how a person writes a field's value on a page, where JSON and patterns would be out of place.
type Notation string

// The notations. A field with none is written as it is.
const (
	// SizeNotation takes 512 MB for 512Mi.
	SizeNotation Notation = "size"
	// LinesNotation has one text a line, and NumbersNotation one number.
	LinesNotation   Notation = "lines"
	NumbersNotation Notation = "numbers"
	// PairsNotation has NAME=VALUE on each line.
	PairsNotation Notation = "pairs"
	// YAMLNotation is for all that is nested more deeply.
	YAMLNotation Notation = "yaml"
)

func (s *Schema) notation() Notation {
	holds := func(s *Schema, kind string) bool { return s != nil && slices.Contains(s.Type, kind) }
	switch {
	case holds(s, "string") && strings.Contains(s.Pattern, "Mi|Gi"):
		return SizeNotation
	case holds(s, "string"):
		return ""
	case holds(s, "array") && holds(s.Items, "string"):
		return LinesNotation
	case holds(s, "array") && holds(s.Items, "integer"):
		return NumbersNotation
	case holds(s, "object") && holds(s.Others, "string"):
		return PairsNotation
	case holds(s, "array") || holds(s, "object"):
		return YAMLNotation
	}
	return ""
}

// Text returns the value in its notation. One that would not come back the same, as with a line break in an item,
// stays JSON.
func (f Field) Text() string {
	written := f.write()
	if again, err := f.Parse(written); err != nil || again != f.Value && f.Value != "" {
		return f.Value
	}
	return written
}

func (f Field) write() string {
	var lines []string
	// What does not decode does not come back, which Text finds.
	switch f.Notation {
	case LinesNotation:
		_ = json.Unmarshal([]byte(f.Value), &lines)
	case NumbersNotation:
		lines = strings.Split(strings.Trim(f.Value, "[]"), ",")
	case PairsNotation:
		var pairs map[string]string
		_ = json.Unmarshal([]byte(f.Value), &pairs)
		for _, name := range slices.Sorted(maps.Keys(pairs)) {
			lines = append(lines, name+"="+pairs[name])
		}
	case YAMLNotation:
		var value any
		if yaml.Unmarshal([]byte(f.Value), &value) != nil || value == nil || f.Value == "{}" {
			return ""
		}
		block, _ := yaml.Marshal(value)
		return strings.TrimSpace(string(block))
	default:
		return f.Value
	}
	return strings.Join(lines, "\n")
}

// Parse turns what a person has written into a Value. Its errors follow the field's name.
func (f Field) Parse(typed string) (string, error) {
	trimmed := strings.TrimSpace(typed)
	isJSON := strings.IndexAny(trimmed, "[{") == 0 && json.Valid([]byte(trimmed))
	switch {
	case f.Notation == "":
		return typed, f.checkPattern(typed)
	case f.Notation == SizeNotation:
		return parseSize(trimmed)
	case isJSON:
		return trimmed, nil
	case f.Notation == LinesNotation:
		return spell(filledLines(typed)), nil
	case f.Notation == NumbersNotation:
		return parseNumbers(typed)
	case f.Notation == PairsNotation:
		return parsePairs(typed)
	}
	return f.parseYAML(typed)
}

func (f Field) checkPattern(typed string) error {
	pattern, err := regexp.Compile(f.pattern)
	if err != nil || typed == "" || pattern.MatchString(typed) {
		return nil // the chart's schema has the last word
	}
	refusal := errs.Invalid.Errorf("cannot be %q", text.Shorten(typed, 60))
	if f.example == "" {
		return refusal.Hint("check it for spaces and typing mistakes")
	}
	return refusal.Hint("write it like %q", text.Shorten(f.example, 60))
}

var sizeForm = regexp.MustCompile(`^(?i)(\d{1,7}(?:\.\d{1,3})?) ?([mgt])i?b?$`)

// parseSize takes MB for MiB, as Docker does.
func parseSize(typed string) (string, error) {
	parts := sizeForm.FindStringSubmatch(typed)
	if typed == "" {
		return "", nil
	}
	if parts == nil {
		return "", errs.Invalid.Errorf("is a size, and cannot be %q", text.Shorten(typed, 60)).
			Hint("write it like 512 MB or 2 GB")
	}
	unit := strings.ToUpper(parts[2])
	if !strings.Contains(parts[1], ".") {
		return parts[1] + unit + "i", nil
	}
	amount, _ := strconv.ParseFloat(parts[1], 64) // it has matched
	return fmt.Sprintf("%.0fMi", amount*map[string]float64{"M": 1, "G": 1 << 10, "T": 1 << 20}[unit]), nil
}

func filledLines(typed string) []string {
	return append([]string{}, slices.DeleteFunc(strings.Split(typed, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == ""
	})...)
}

func parseNumbers(typed string) (string, error) {
	numbers := []int{}
	for _, word := range strings.Fields(strings.ReplaceAll(typed, ",", " ")) {
		number, err := strconv.Atoi(word)
		if err != nil {
			return "", errs.Invalid.Errorf("takes whole numbers, and not %q", text.Shorten(word, 60)).
				Hint("write one on each line")
		}
		numbers = append(numbers, number)
	}
	return spell(numbers), nil
}

func parsePairs(typed string) (string, error) {
	pairs := map[string]string{}
	for i, line := range filledLines(typed) {
		name, value, ok := strings.Cut(line, "=")
		if !ok || strings.TrimSpace(name) == "" {
			// The line is not quoted, as it may be a password.
			return "", errs.Invalid.Errorf("has no name and = in line %d", i+1).Hint("write each as NAME=value")
		}
		pairs[strings.TrimSpace(name)] = value
	}
	return spell(pairs), nil
}

func (f Field) parseYAML(typed string) (string, error) {
	if strings.TrimSpace(typed) == "" && f.example == "{}" {
		return f.example, nil
	}
	doc, err := yamldoc.Parse("it", []byte("value:\n  "+strings.ReplaceAll(typed, "\n", "\n  ")))
	var values yamldoc.Values
	if err == nil {
		err = doc.Decode(&values)
	}
	if err != nil {
		return "", errs.Invalid.Errorf("is not valid YAML").Hint("check its indentation and its colons")
	}
	return spell(values["value"]), nil
}
