package main

import (
	"testing"

	"dodo/store/util/expect"
)

func TestALargeHeapGrowsByLess(t *testing.T) {
	var got []int
	for _, mib := range []uint64{0, 10, 48, 96, 1000} {
		got = append(got, gcPercent(mib<<20))
	}
	expect.Equal(t, "percentages", got, []int{200, 200, 100, 50, 50})
}
