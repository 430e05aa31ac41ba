package journal

import (
	"hash/maphash"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/reason"
	"github.com/azsettle/azsettle/internal/refusal"
)

func updated(x exchange) {
	if x.is(http.MethodPatch) {
		x.add(x.subject, Write{Effect: Updated, ID: x.subject})
	}
}

// repeats reports whether the request says what a write said that is holding reads back, and returns its digest. Filing
// it again would keep a caller that writes and then reads on every round from ever seeing its write.
func (x exchange) repeats(e Effect, subject string) (digest uint64, same bool) {
	sent := refusal.Sent(x.req)
	if sent == nil || x.req.Method == http.MethodPost {
		return 0, false
	}
	digest = maphash.Bytes(seed, sent) + maphash.String(seed, x.subject)
	earlier, found := x.journal.Latest(x.who, e, subject, effects[e].limit)
	return digest, found && earlier.held && earlier.digest == digest && !longAgo(earlier.honoured)
}

// revises reports whether the answer to a write tells it from what was there before.
func (x exchange) revises() bool {
	switch {
	case x.resp == nil:
		return false
	case !x.updates():
		return x.writesItem()
	case x.item.Name != "", isAny(x.id, stampedTypes):
		return true
	}
	return isAny(x.id, removableTypes) && x.status() == http.StatusCreated && x.journal.wasDeleted(x.who, x.subject)
}

func revised(x exchange) {
	if !x.revises() {
		return
	}
	thing := thingOf(x.subject)
	if x.writesItem() {
		thing = thingOf(x.writtenItem())
	}
	digest, same := x.repeats(Revised, thing)
	if same {
		return
	}
	w := Write{Effect: Revised, ID: thing, current: x.item.Part == ""}
	w.Particulars = &Particulars{content: new(refusal.ContentOf(x.resp)), digest: digest}
	x.journal.amend(x.who, Revised, thing, func(earlier *Write) {
		// The answers to writes that overlap may come in any order.
		if order, _ := earlier.content.Compare(*w.content); w.current && order <= 0 {
			end(earlier)
		}
	})
	if x.id.Is(roleDefinitions) {
		w.owners = []string{x.subject}
	}
	x.add(thing, w)
}

// isVersionOf reports whether a read asks for what a write has written: that version of a vault's item, or the current one.
func isVersionOf(a Answer, w Write) bool {
	asksForCurrent := refusal.ItemOf(a.Refusal.Request, a.Refusal.Request.URL.Path).Part == ""
	return w.current && asksForCurrent || a.Refusal.Shown.ID == w.content.ID
}

func showsOlderVersion(a Answer, w Write) bool {
	if a.Refusal.Reason != reason.Outdated || !isVersionOf(a, w) {
		return false
	}
	shown := a.Refusal.Shown
	order, stamped := shown.Compare(*w.content)
	switch {
	case order != 0:
		return order < 0
	case shown.Principal != "" && w.content.Principal != "":
		return shown.Principal != w.content.Principal // it is the one that was deleted
	case stamped && strings.HasPrefix(w.ID, "/vaults/"):
		// A vault's stamps have whole seconds. Another version from the same second may be the older or the newer.
		return shown.ID != w.content.ID && time.Since(w.At) < replicaSpread
	}
	return false
}

// patched files the write as honoured already, so that it ends after the minute that replicas need: somebody else may
// have overwritten it, and no stamp would show that.
func patched(x exchange) {
	if !refusal.IsGraph(x.req) || !x.updates() {
		return
	}
	digest, same := x.repeats(Patched, x.subject)
	if same {
		return
	}
	sent, notScalar := refusal.ScalarsOf(refusal.Sent(x.req))
	names := slices.AppendSeq(slices.Clone(notScalar), maps.Keys(sent))
	x.journal.amend(x.who, Patched, x.subject, func(earlier *Write) { earlier.content.Scalars.Delete(names) })
	if x.resp == nil || len(names) == 0 {
		return
	}
	sent.Delete(notScalar) // a null may come back as a default
	particulars := &Particulars{content: &refusal.Content{Scalars: sent}, digest: digest}
	x.add(x.subject, Write{Effect: Patched, ID: x.subject, honoured: time.Now(), Particulars: particulars})
}

func showsOtherValues(a Answer, w Write) bool {
	if a.Refusal.Reason == reason.InUse {
		return true // an app role can be removed only once a PATCH has disabled it
	}
	return a.Refusal.Reason == reason.Outdated && w.content.Scalars.Differs(a.Refusal.Shown.Scalars)
}

// outdated returns a successful read as a refusal if it contradicts a write that was within its limit at the given time.
// It reads the body only if there is a write to hold it against. current is false too if that body broke off, since it
// may then be that of an older version.
func (x exchange) outdated(since time.Time) (_ *refusal.Refusal, current bool) {
	thing := thingOf(x.subject)
	a := Answer{Who: x.who, Since: since}
	if !x.journal.concerns(a, thing) {
		return nil, true
	}
	a.Refusal = refusal.Outdated(x.resp)
	contradicted := x.journal.Contradicted(a)
	for _, w := range contradicted {
		x.journal.amend(x.who, w.Effect, thing, func(w *Write) { w.held = true })
	}
	if contradicted != nil {
		return a.Refusal, false
	}
	current = a.Refusal.Shown.ID != ""
	x.journal.honour(x.who, Removed, thing) // somebody has made it again
	x.journal.amend(x.who, Revised, thing, func(w *Write) {
		if current && isVersionOf(a, *w) {
			honour(w)
		}
		w.held = false
	})
	return nil, current
}

// concerns reports whether a live write says what a read of a thing may show.
func (j *Journal) concerns(a Answer, thing string) bool {
	for _, e := range [...]Effect{Removed, Revised, Patched} {
		if len(j.live(a, e, thing, func(Answer, Write) bool { return true })) > 0 {
			return true
		}
	}
	return false
}
