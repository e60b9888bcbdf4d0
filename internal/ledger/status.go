package ledger

import (
	"slices"
	"strings"
)

// Status is where a claim stands.
type Status string

// The statuses.
const (
	Pending   Status = "pending"
	Held      Status = "held"
	Confirmed Status = "confirmed"
	Redeemed  Status = "redeemed"
	Rejected  Status = "rejected"
	Expired   Status = "expired"
	Cancelled Status = "cancelled"
)

// StatusFacts are what the rest of the product needs to know of a status.
type StatusFacts struct {
	Status    Status `json:"status"`
	Recorded  bool   `json:"recorded"` // rows of the ledger have it
	Stands    bool   `json:"stands"`   // the claim is not over
	ShowsCode bool   `json:"-"`        // its user may see the code
	Tone      string `json:"tone"`     // the colour of its badge
}

// Statuses feeds the API's enums, the SQL, the webhook types, reports and pages.
// A status's index is its byte in the feed, so add only at the end.
var Statuses = []StatusFacts{
	{Status: Pending, Stands: true, Tone: "info"},
	{Status: Held, Recorded: true, Stands: true, Tone: "warn"},
	{Status: Confirmed, Recorded: true, Stands: true, ShowsCode: true, Tone: "good"},
	{Status: Redeemed, Recorded: true, Stands: true, ShowsCode: true, Tone: "info"},
	{Status: Rejected, Recorded: true, Tone: "bad"},
	{Status: Expired, Recorded: true, Tone: "plain"},
	{Status: Cancelled, Recorded: true, Tone: "plain"},
}

// RecordedStatuses returns those that rows of the ledger can have.
func RecordedStatuses() (recorded []Status) {
	for _, facts := range Statuses {
		if facts.Recorded {
			recorded = append(recorded, facts.Status)
		}
	}
	return recorded
}

// Over reports whether a claim with this status has ended. It is false for an unknown one.
func (s Status) Over() bool {
	i := s.index()
	return i >= 0 && !Statuses[i].Stands
}

// ShowsCode reports whether the user of a claim with this status may see its code.
func (s Status) ShowsCode() bool {
	i := s.index()
	return i >= 0 && Statuses[i].ShowsCode
}

// EventType names, in webhooks and notices, a claim's move to this status.
func (s Status) EventType() string { return "claim." + string(s) }

func (s Status) index() int {
	return slices.IndexFunc(Statuses, func(facts StatusFacts) bool { return facts.Status == s })
}

// stands is the SQL condition for a claim that is not over.
var stands = func() string {
	var literals []string
	for _, s := range slices.DeleteFunc(RecordedStatuses(), Status.Over) {
		literals = append(literals, "'"+string(s)+"'")
	}
	return "status IN (" + strings.Join(literals, ", ") + ")"
}()
