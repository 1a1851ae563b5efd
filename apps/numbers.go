package apps

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"dodo/store/util/yamldoc"
)

// Helm gives templates a float64 for each number of a values file, and an int64 for one of --set. Charts tell the two
// apart, so an app's file must too:
//
//	80           float64
//	!!int 80     int64
//	10000000     int64, as a template would print the float64 as 1e+07
//	1e+07        float64
//	!!float 80   float64
//
// An earlier dodo gave every whole number as an int64. In the file of an app that it installed, a plain 80 stays one.

// printsWhole reports whether a template prints the float64 of n as it prints n.
func printsWhole(n int64) bool { return -1e6 < n && n < 1e6 }

// HasHelmNumbers reports whether those rules hold for an app. The catalogue's charts are written for dodo, and get
// every whole number as an int64.
func (s Spec) HasHelmNumbers(c *Chart) bool {
	return c.Compose == nil && (s.IsOwn() || s.IsRemote() || !c.Defined)
}

// HelmNumbers returns a copy of values whose JSON has a point or an exponent in each number that is to be a float64.
func HelmNumbers(values map[string]any) map[string]any {
	return mapValues(values, func(leaf any) any {
		if n, ok := leaf.(int); ok && printsWhole(int64(n)) {
			leaf = float64(n)
		}
		n, ok := leaf.(float64)
		if !ok {
			return leaf
		}
		spelled := strconv.FormatFloat(n, 'g', -1, 64)
		if !strings.ContainsAny(spelled, ".e") {
			spelled += ".0"
		}
		return json.Number(spelled)
	})
}

// ForHash returns values so that their JSON changes with the type of a number too.
// A number that is written plainly stays as it is.
func ForHash(values map[string]any) map[string]any {
	return mapValues(values, func(leaf any) any {
		switch n := leaf.(type) {
		case yamldoc.Integer:
			return map[string]any{"!!int": n}
		case float64:
			if n == math.Trunc(n) && math.Abs(n) >= 1e6 {
				return map[string]any{"!!float": n}
			}
		}
		return leaf
	})
}

// AsSet returns a value of --set as the app's file must hold it.
func AsSet(value any) any {
	return mapLeaves(value, func(leaf any) any {
		if n, ok := leaf.(int64); ok && printsWhole(n) {
			return yamldoc.Integer(n)
		}
		return leaf
	})
}

// AsValuesFile returns a value of --values as the app's file must hold it, and whether it has a whole number that
// a template would print with an exponent.
func AsValuesFile(value any) (_ any, hasLarge bool) {
	value = mapLeaves(value, func(leaf any) any {
		if n, ok := leaf.(int); ok && !printsWhole(int64(n)) {
			hasLarge = true
			return float64(n)
		}
		return leaf
	})
	return value, hasLarge
}

// MarkIntegers writes that type into each plain whole number, which then means the same in any app's file.
func MarkIntegers(value any) any { return markPlain[yamldoc.Integer](value) }

// MarkFloats does the same with the other type.
func MarkFloats(value any) any { return markPlain[yamldoc.Float](value) }

func markPlain[T ~int64](value any) any {
	return mapLeaves(value, func(leaf any) any {
		if n, ok := leaf.(int); ok && printsWhole(int64(n)) {
			return T(n)
		}
		return leaf
	})
}

func mapValues(values map[string]any, change func(leaf any) any) map[string]any {
	if values == nil {
		return nil
	}
	changed := make(map[string]any, len(values))
	for key, value := range values {
		changed[key] = mapLeaves(value, change)
	}
	return changed
}

func mapLeaves(value any, change func(leaf any) any) any {
	switch value := value.(type) {
	case map[string]any:
		return mapValues(value, change)
	case []any:
		changed := make([]any, len(value))
		for i, item := range value {
			changed[i] = mapLeaves(item, change)
		}
		return changed
	}
	return change(value)
}
