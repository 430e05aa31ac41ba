package pim

// Diff lists the fields in which s and other differ, such as
// "Activation.RequireMFA", in a fixed order. It compares as [Client.Update]
// does, so it is empty exactly when making one the other would write nothing:
// the order, letter case and duplicates of recipients and approvers do not
// count, and nor does a zero MaximumDuration where no expiry is required.
func (s Settings) Diff(other Settings) []string {
	s, other = s.withDurationsOf(other), other.withDurationsOf(s)
	var fields []string
	theirs := other.rules()
	for i, ours := range s.rules() {
		values := theirs[i].values()
		for j, v := range ours.values() {
			if v != values[j] {
				fields = append(fields, ours.path+"."+v.field)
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
