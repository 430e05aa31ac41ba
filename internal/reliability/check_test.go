package reliability

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/azsettle/azsettle/internal/rbac"
	"github.com/azsettle/azsettle/waitfor"
)

// The guarantees. Each check is the rule in docs/guarantees.md, and takes no figure from the library.
const (
	trueDenial  = "false denial"
	trueSuccess = "false success"
	writeOnce   = "write sent twice"
	saysWritten = "wrong Accepted"
	inTime      = "late"
	backsOff    = "sent before Retry-After"
	noLeak      = "left behind"
	progress    = "no progress"
)

func (r *run) fail(guarantee, format string, args ...any) {
	r.broken = append(r.broken, guarantee+": "+fmt.Sprintf(format, args...))
}

func (r *run) check() {
	for _, c := range r.calls {
		var sent []*exchange
		for _, e := range r.exchanges {
			if e.call == c {
				sent = append(sent, e)
			}
		}
		r.checkDenial(c, sent)
		r.checkSuccess(c, sent)
		r.checkWrites(c, sent)
		r.checkTime(c)
		r.checkProgress(c)
	}
	r.checkRetryAfter()
	r.checkLeaks()
}

func (r *run) grace() time.Duration {
	if r.job.callers {
		return cmp.Or(r.limits.Grace, 20*second)
	}
	return cmp.Or(r.limits.Grace, 2*minute)
}

func (r *run) checkDenial(c *call, sent []*exchange) {
	denial, ok := errors.AsType[*waitfor.Error](c.err)
	if !ok || !errors.Is(denial, waitfor.ErrDenied) {
		return
	}
	refused := c.began
	if i := slices.IndexFunc(sent, func(e *exchange) bool { return !e.own }); i >= 0 {
		refused = sent[i].answered
	}
	inGrace := func(at time.Time) bool { return !at.IsZero() && !at.After(refused.Add(r.grace())) }
	switch {
	case c.ended.Before(refused.Add(r.grace())):
		r.fail(trueDenial, "within the grace period")
	case denial.Reason == waitfor.ReasonGroupNotFound:
		if inGrace(r.born) || r.job.action != readGroup {
			r.fail(trueDenial, "the group exists")
		}
	case denial.Reason != waitfor.ReasonNoGrant || r.job.role == "":
		r.fail(trueDenial, "nothing here calls for %s", denial.Reason)
	case inGrace(r.grant.shown):
		r.fail(trueDenial, "every replica listed the grant within the grace period")
	case slices.ContainsFunc(r.calls, func(other *call) bool { return other.sawGrant(c.ended) }):
		r.fail(trueDenial, "the grant was seen less than a minute before")
	}
}

// sawGrant reports whether the call came upon the grant in the minute before a denial, and before that denial's last look.
func (c *call) sawGrant(denied time.Time) bool {
	seen := false
	for _, e := range c.events {
		was := seen
		seen = slices.Contains([]waitfor.Reason{waitfor.ReasonRecentGrant, waitfor.ReasonOldGrant, waitfor.ReasonUnverifiable, waitfor.ReasonSettling}, e.Reason)
		// Events repeat the last look's reason, so only a change of reason dates a sighting.
		fresh := seen && !was || was && e.Reason == waitfor.ReasonNoGrant && e.Verdict == waitfor.Denied
		if age := denied.Sub(e.at); fresh && age < 50*second && (age > 2*second || !seen && c.ended.Equal(denied)) {
			return true
		}
	}
	return false
}

func (r *run) allowed() bool {
	truth := r.az.Allowed(r.job.principal(), r.job.action, r.scope())
	if r.job.data {
		truth = r.az.AllowedData(r.job.principal(), r.job.action, r.scope())
	}
	return truth.Any
}

func (r *run) checkSuccess(c *call, sent []*exchange) {
	if c.err != nil {
		return
	}
	// Access only grows here, and a lone call ends the run.
	allowed := r.allowed()
	if c.observed {
		passed := slices.ContainsFunc(sent, func(e *exchange) bool {
			return !e.isEvidence() && e.status == e.served && (e.served/100 == 2 || e.served == http.StatusNotFound && e.own)
		})
		if !passed || !allowed {
			r.fail(trueSuccess, "Azure did not let the action through")
		}
		return
	}
	made := r.grant.made
	if i := slices.IndexFunc(sent, (*exchange).wrote); i >= 0 {
		made = sent[i].sent
	}
	age, permission := c.ended.Sub(made), strings.HasPrefix(r.job.name, "Permission") && !r.job.other
	unreadable := r.blind || r.config.OpaqueTokens || r.faults.outage == "forbidden"
	shownByAPI := permission && (allowed || r.config.Quirks.PermissionsAhead && unreadable)
	switch {
	case made.IsZero() || age < 0:
		r.fail(trueSuccess, "there is no grant")
	case age >= cmp.Or(r.limits.Settle, 5*minute):
	case shownByAPI && (!r.job.data || unreadable || age >= 2*minute):
	case r.job.action == setSecret && allowed: // by a backup
	default:
		r.fail(trueSuccess, "nothing that is documented infers it")
	}
}

func (r *run) checkWrites(c *call, sent []*exchange) {
	// azcore's retry policy sends a write again if its answer is lost. The library cannot see that.
	azcoreRetries := r.client.Retry.MaxRetries > 0 && !strings.HasPrefix(r.job.name, "RoundTripper")
	i := slices.IndexFunc(sent, func(e *exchange) bool { return e.wrote() && (e.arrived() || !azcoreRetries) })
	if i >= 0 && slices.ContainsFunc(sent[i+1:], func(e *exchange) bool { return e.method == http.MethodPut }) {
		r.fail(writeOnce, "%s", sent[i].path)
	}
	gaveUp, ok := errors.AsType[*waitfor.Error](c.err)
	switch {
	case !ok:
	case !gaveUp.Accepted && i >= 0 && sent[i].arrived():
		r.fail(saysWritten, "%s was created", sent[i].path)
	case gaveUp.Accepted && !slices.ContainsFunc(sent, (*exchange).wrote):
		r.fail(saysWritten, "nothing was written")
	}
}

// latestLimit is the latest limit that any verdict could give a wait.
func (r *run) latestLimit(c *call, began time.Time) time.Time {
	pending, unknown := cmp.Or(r.limits.Pending, 45*minute), cmp.Or(r.limits.Unknown, 10*minute)
	if r.job.atGroup {
		unknown = cmp.Or(r.limits.Unknown, 20*minute)
	}
	limit := began.Add(unknown)
	if r.grant.ListLag > 0 { // a grant that was listed and then is not gets another minute
		limit = rbac.Later(limit, r.grant.shown.Add(minute))
	}
	refused := map[string]bool{}
	for _, e := range c.events {
		if !refused[e.Action] { // each action gets a grace period, and a try with a new token
			refused[e.Action], limit = true, rbac.Later(limit, e.at.Add(max(r.grace(), 45*second)))
		}
		switch e.Reason {
		case waitfor.ReasonRecentGrant:
			limit = rbac.Later(limit, r.grant.made.Add(pending))
		case waitfor.ReasonRecentWrite, waitfor.ReasonSettling:
			limit = rbac.Later(limit, began.Add(pending))
		case waitfor.ReasonNewScope:
			// The other limits count from when the new group is seen to be readable.
			limit = rbac.Later(limit, rbac.Later(began, r.born.Add(minute)).Add(pending+max(unknown, r.grace())))
		}
	}
	return limit
}

func (r *run) checkTime(c *call) {
	took := c.ended.Sub(c.began)
	if stop := cmp.Or(c.cancelAt, c.deadline); stop > 0 && took > stop {
		r.fail(inTime, "%s after its context ended", took-stop)
	}
	// A look at the evidence takes up to 10 s, and the last 12. A probe takes up to 15.
	const look, lastLook, lastProbe = 10 * second, 12 * second, 15 * second
	for _, e := range c.events {
		if !e.Done {
			continue
		}
		limit := r.latestLimit(c, e.at.Add(-e.Waited)).Add(look)
		end := limit.Add(lastProbe + lastLook)
		// A write, or a request of the caller's own, is not cut short. But none begins after the limit.
		for _, t := range c.tries {
			if t.began.Before(limit) && !t.ended.After(e.at) {
				end = rbac.Later(end, t.ended.Add(lastLook))
			}
		}
		probing := func(x *exchange) bool { return x.host != "management.azure.com" && x.sent.Before(e.at) }
		if r.job.name == "vault Grant" && !slices.ContainsFunc(r.exchanges, probing) {
			end = limit.Add(r.longestTry())
		}
		if e.at.After(end) {
			r.fail(inTime, "%s past its limit", e.at.Sub(limit)+look)
		}
		if e.Attempts > 10+int(2*e.Waited/second) {
			r.fail(inTime, "%d tries in %s", e.Attempts, e.Waited)
		}
	}
	if c.noWait && slices.ContainsFunc(c.events, func(e event) bool { return e.Attempts > 1 }) {
		r.fail(inTime, "a second try under NoWait")
	}
	for _, e := range r.exchanges {
		if e.call == c && e.own && e.answered.Sub(e.sent) > minute {
			r.fail(inTime, "a request of the library's own went unanswered for %s", e.answered.Sub(e.sent))
		}
	}
}

// longestTry bounds a try of Grant's assignment: five requests, each of which azcore may send four times.
func (r *run) longestTry() time.Duration {
	return 5 * time.Duration(max(1, r.client.Retry.MaxRetries+1)) * (minute + 5*second)
}

// checkProgress keeps a library that always gives up from passing.
func (r *run) checkProgress(c *call) {
	if r.faults.rate > 0 || r.faults.outage != "" || c.noWait || c.cancelAt+c.deadline > 0 || r.config.TokenLifetime < time.Hour || r.job.role == "" {
		return
	}
	g, lag := r.grant, r.config.Lags
	if throttled := r.config.Throttle.Reads.Size > 0; throttled && r.job.name != "Permission to read" {
		return
	}
	if g.made.IsZero() && !r.blind && !r.job.other && !r.job.atGroup && !r.config.OpaqueTokens && r.config.Throttle.Reads.Size == 0 && c.outcome() != "denied" {
		r.fail(progress, "no role allows it, and the outcome is %s", c.outcome())
	}
	ready := r.everywhere(rbac.Later(g.made, r.began), g.Lag)
	if r.job.atGroup {
		ready = r.everywhere(rbac.Later(ready, r.born), lag.Group+lag.GroupOperation)
	}
	probed := r.job.callers || r.job.action == readDeployment || r.job.name == "vault read"
	if probed && !g.made.IsZero() && !g.NewTokenOnly && c.outcome() == "timeout" && ready.Before(c.ended.Add(-30*second)) && !r.job.atGroup {
		r.fail(progress, "access had been in force for %s", c.ended.Sub(ready))
	}
}

func (r *run) checkRetryAfter() {
	for _, asked := range r.exchanges {
		// azcore drops an answer whose body breaks off, headers and all, before it reaches a Policy.
		if asked.retryAfter == 0 || asked.fault == "cut" && !asked.own && !strings.HasPrefix(r.job.name, "RoundTripper") {
			continue
		}
		for _, e := range r.exchanges {
			if e.sent.After(asked.answered) && e.sent.Before(asked.answered.Add(asked.retryAfter)) && holds(asked, e) {
				r.fail(backsOff, "%s %s, %s into %s", e.method, e.path, e.sent.Sub(asked.answered), asked.retryAfter)
				return
			}
		}
	}
}

// holds reports whether one answer's Retry-After binds a later request.
func holds(asked, e *exchange) bool {
	switch {
	case asked.own:
		return e.own && e.host == asked.host && e.isEvidence() == asked.isEvidence()
	case e.call == asked.call:
		return true
	}
	// The rest of a crowd is held by an answer that reached the library in mid-wait, from their next try on.
	handedUp := slices.ContainsFunc(asked.call.tries[1:], func(t *try) bool { return t.ended.Equal(asked.answered) })
	waiting := len(e.call.events) > 0 && e.call.events[0].at.Before(asked.answered)
	return handedUp && waiting && !e.own && slices.ContainsFunc(e.call.tries, func(t *try) bool { return t.began.Equal(e.sent) })
}

func (r *run) checkLeaks() {
	if open := r.az.OpenBodies(); open > 0 {
		r.fail(noLeak, "%d response bodies", open)
	}
	for _, e := range r.exchanges {
		if e.answered.IsZero() || e.answered.After(e.call.ended) {
			r.fail(noLeak, "%s %s is still in flight", e.method, e.path)
		}
	}
}
