package pim

// Diff lists the fields that [Client.Update] would change to turn s into want,
// such as "Activation.RequireMFA", in a fixed order. The order, letter case and
// duplicates of recipients and approvers do not count, and nor does a zero
// MaximumDuration where want requires no expiry.
func (s Settings) Diff(want Settings) []string {
	var fields []string
	want = want.withDurationsOf(s)
	wanted := want.rules()
	for i, stored := range s.rules() {
		values := wanted[i].values()
		for j, v := range stored.values() {
			if v != values[j] {
				fields = append(fields, stored.path+"."+v.field)
			}
		}
	}
	return fields
}

// withDurationsOf fills in the durations that s leaves as they are stored. Writing a zero would make every timed
// assignment fail.
func (s Settings) withDurationsOf(stored Settings) Settings {
	s.Eligible = s.Eligible.withDurationOf(stored.Eligible)
	s.Active = s.Active.withDurationOf(stored.Active)
	return s
}

func (a Assignment) withDurationOf(stored Assignment) Assignment {
	if !a.RequireExpiration && a.MaximumDuration == 0 {
		a.MaximumDuration = stored.MaximumDuration
	}
	return a
}
