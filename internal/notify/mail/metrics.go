package mail

// Every status is served from the start, at zero, because a rate cannot see the first step of a series that appears with it.
func init() {
	for _, status := range []Status{StatusWaiting, StatusSent, StatusRefused, StatusDropped, StatusUnconfirmed, StatusFailed} {
		tries.WithLabelValues(string(status))
	}
}
