package yamldoc

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestMergeKeepsTheRest(t *testing.T) {
	const before = "values:\n  z: 1 # why\n  base: &base {k: v}\n  copy: *base\n  gone: {a: 1}\n  list: [1, 2]\n"
	const after = "values:\n  z: !!int 2 # why\n  base: &base {k: v}\n  copy: {k: v, n: 1}\n" +
		"  list:\n    - \" a\\nb\"\n  new:\n    '[0]': {}\n"
	got := edited(t, before, func(d *Doc) error {
		return d.Merge(t.Context(), "values", map[string]any{
			"z": Integer(2), "copy": map[string]any{"n": 1}, "gone": map[string]any{"a": Removed{}},
			"list": []any{" a\nb"}, "new": map[string]any{"[0]": map[string]any{}}, "absent": Removed{},
		})
	})
	if got != after {
		t.Errorf("got:\n%s", got)
	}
}

func TestMergeEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := New("a.yaml").Merge(ctx, "values", map[string]any{"a": 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// What a document remembers of earlier edits must never show.
func TestEditsInARowAreAsIfEachReadTheFileAnew(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		doc, want := New("a.yaml"), ""
		for range 20 {
			path := []string{"values"}
			for range 1 + random.IntN(3) {
				path = append(path, []string{"a", "b", "[0]"}[random.IntN(3)])
			}
			value := []any{1, map[string]any{"a": 2}, map[string]any{"b": 3}}[random.IntN(3)]
			edit := []func(*Doc) error{
				func(d *Doc) error { return d.Set(path, value) },
				func(d *Doc) error { d.Delete(path...); return nil },
				func(d *Doc) error {
					return d.Merge(t.Context(), "values", map[string]any{"a": Removed{}, "b": value})
				},
			}[random.IntN(3)]
			want = edited(t, want, edit)
			err := edit(doc)
			if got, _ := doc.Bytes(); err != nil || string(got) != want {
				t.Fatalf("got %v and:\n%s\nwant:\n%s", err, got, want)
			}
		}
	}
}

func TestDeleteChangesOnePlace(t *testing.T) {
	const before = "a: &a {b: 1, c: 2}\nd: *a\ne: [{f: 1}, 2]\ng: {h: {i: 1}}\n"
	got := edited(t, before, func(d *Doc) error {
		deletes := map[string]bool{"d b": true, "e [0] f": true, "e [1]": false, "g h i": true, "a x": false}
		for path, want := range deletes {
			if d.Delete(strings.Fields(path)...) != want {
				t.Errorf("%s: want %t", path, want)
			}
		}
		return nil
	})
	if got != "a: &a {b: 1, c: 2}\nd: {c: 2}\ne: [{}, 2]\n" {
		t.Errorf("got:\n%s", got)
	}
}

func keys(n int, indent string) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, "%sk%d: 1\n", indent, i)
	}
	return lines.String()
}

func TestWhatWouldCostTooMuchIsRefused(t *testing.T) {
	muchText := "values: {a: &a " + strings.Repeat("x", 1<<16) + ", b: [" + strings.Repeat("*a,", 300) + "]}"
	manyKeys := "values: &a\n" + keys(maxKeys+1, " ") + "<<: [*a]\n"
	for source, want := range map[string]string{muchText: "limit of 16 MiB", manyKeys: "limit of 20000 keys"} {
		if _, err := decode(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The time for each key must not grow with their number.
func BenchmarkMerge(b *testing.B) {
	for _, n := range []int{7000, 70000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			source := "values:\n" + keys(n, " ")
			for b.Loop() {
				given, _ := decode(source)
				doc, _ := Parse("a.yaml", []byte(source))
				if err := doc.Merge(b.Context(), "values", given.Values); err != nil {
					b.Fatal(err)
				}
				if _, err := doc.Bytes(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/key")
		})
	}
}
