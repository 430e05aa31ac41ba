package mgid

import (
	"maps"
	"math"
	"slices"
)

// comparisonBudget is shared among a hierarchy's orphans. It lets a few be
// compared with every name, and keeps thousands from taking quadratic time.
const comparisonBudget = 10_000

// nameIndex suggests the name that a misspelt one was meant to be. A typo
// leaves the start or the end of a name intact, so the likely names are its
// neighbours when sorted from the front or from the back.
type nameIndex struct {
	forward  []Key
	backward []Key // each one reversed
	reach    int   // neighbours compared on either side
}

func newNameIndex(known map[Key]*node, lookups int) nameIndex {
	x := nameIndex{forward: slices.Sorted(maps.Keys(known)), reach: max(2, comparisonBudget/lookups)}
	x.backward = make([]Key, len(x.forward))
	for i, key := range x.forward {
		x.backward[i] = reverse(key)
	}
	slices.Sort(x.backward)
	return x
}

// nearest returns the known name closest to want, other than except.
func (x nameIndex) nearest(want, except Key) Key {
	best, least := x.closestNeighbour(x.forward, want, except, math.MaxInt)
	if other, d := x.closestNeighbour(x.backward, reverse(want), reverse(except), least); d < least {
		return reverse(other)
	}
	return best
}

// closestNeighbour looks around want's place in sorted for a name that is
// fewer than limit edits away.
func (x nameIndex) closestNeighbour(sorted []Key, want, except Key, limit int) (best Key, edits int) {
	at, _ := slices.BinarySearch(sorted, want)
	for _, key := range sorted[max(0, at-x.reach):min(len(sorted), at+x.reach)] {
		if key == except {
			continue
		}
		if d := editDistance(want, key, limit); d < limit {
			best, limit = key, d
		}
	}
	return best, limit
}

// editDistance returns the Levenshtein distance, or limit if it is no less.
func editDistance(a, b Key, limit int) int {
	var row [maxNameLength + 1]int
	for j := range len(b) + 1 {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		least := row[0]
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
			least = min(least, row[j+1])
		}
		if least >= limit {
			return limit
		}
	}
	return min(row[len(b)], limit)
}

func reverse(key Key) Key {
	b := []byte(key)
	slices.Reverse(b)
	return Key(b)
}
