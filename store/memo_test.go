package store

import (
	"errors"
	"testing"

	"dodo/store/util/expect"
)

func TestAMemoIsNeverStale(t *testing.T) {
	const numbers = Table[int]("numbers")
	s := open(t, t.TempDir(), "")
	var memo Memo[string, int]
	reads := 0
	get := func(tx *Tx) int {
		return memo.Get(tx, "n", func() int {
			reads++
			n, _ := numbers.Get(tx, "n")
			return n
		})
	}
	current := func() (n int) {
		expect.Must(t, s.View(func(tx *Tx) error { n = get(tx); return nil }))
		return n
	}
	put := func(n int, ending error) error {
		return s.Update(func(tx *Tx) error {
			numbers.Put(tx, "n", n)
			expect.Equal(t, "within its transaction", get(tx), n)
			return ending
		})
	}

	expect.Must(t, put(1, nil))
	reads = 0
	expect.Equal(t, "two results and their reads", []int{current(), current(), reads}, []int{1, 1, 1})

	refusal := errors.New("refused")
	expect.Equal(t, "the transaction is refused", errors.Is(put(2, refusal), refusal), true)
	expect.Equal(t, "after a refusal", current(), 1)

	expect.Must(t, put(3, nil))
	expect.Equal(t, "after a commit", current(), 3)
}
