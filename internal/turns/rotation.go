package turns

import (
	"container/list"
	"math/bits"
)

// A rotation says who is next. Every other turn goes to whoever has gone longest without one. The rest go to those who
// joined last: half of them to the newest, a quarter to the one before, and so on. A newcomer may be waiting for
// something else than the crowd is, and in a plain queue it would not find out for minutes.
type rotation[T any] struct {
	byTurn, byArrival list.List
	turns             uint
}

// A place is one item's in a rotation.
type place struct{ byTurn, byArrival *list.Element }

func (r *rotation[T]) join(item T) place {
	return place{r.byTurn.PushBack(item), r.byArrival.PushFront(item)}
}

func (r *rotation[T]) leave(p place) {
	r.byTurn.Remove(p.byTurn)
	r.byArrival.Remove(p.byArrival)
}

func (r *rotation[T]) len() int { return r.byTurn.Len() }

// served notes that an item has had a turn.
func (r *rotation[T]) served(p place) {
	r.byTurn.MoveToBack(p.byTurn)
	r.turns++
}

// next returns whose turn it is, among those that are ready.
func (r *rotation[T]) next(ready func(T) bool) (T, bool) {
	if rank := bits.TrailingZeros(r.turns + 1); rank > 0 {
		if newcomer, found := nth(&r.byArrival, rank, ready); found {
			return newcomer, true
		}
	}
	return r.longestWaiting(ready)
}

func (r *rotation[T]) longestWaiting(ready func(T) bool) (T, bool) { return nth(&r.byTurn, 1, ready) }

func nth[T any](items *list.List, n int, ready func(T) bool) (none T, found bool) {
	for e := items.Front(); e != nil; e = e.Next() {
		item := e.Value.(T)
		if ready(item) {
			n--
		}
		if n == 0 {
			return item, true
		}
	}
	return none, false
}
