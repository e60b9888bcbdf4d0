package keys

// probe is a request that succeeds on a route. Braces in it stand for the values of a scene.
type probe struct {
	whole bool   // the route belongs to the whole installation
	query string // with its question mark
	body  string
	first string // "reserve" or "redeem" for what checkout does with the scene's code beforehand, or "wait" if its user wins it from a waiting list
	codes showing
	fails bool // it is refused for the state of the scene
}

// showing says who gets the scene's stored code in an answer.
type showing int

const (
	toNobody showing = iota
	toOwners
	toWhoTypedIt
)

const why = `{"reason": "a complaint"}`

var whole = []probe{{whole: true, body: "{}"}}

// probes has every route under /v1/admin and /quan/upload. A route that is missing fails the walks.
var probes = map[string][]probe{
	"GET /v1/admin/health":   {{}},
	"GET /v1/admin/actions":  {{}, {query: "?format=csv"}, {query: "?user_id={user}"}},
	"GET /v1/admin/coupons":  {{query: "?limit=1000"}, {query: "?archived=true&limit=1000"}},
	"POST /v1/admin/coupons": {{body: `{"id": "{id}-copy", "copy_of": "{id}"}`}},

	"GET /v1/admin/groups":                {{query: "?limit=1000"}},
	"POST /v1/admin/previews":             {{body: `{"copy_of": "{id}"}`}},
	"POST /v1/admin/coupons/{id}/preview": {{body: `{"name": "Renamed"}`}},

	"GET /v1/admin/coupons/{id}":          {{}},
	"PATCH /v1/admin/coupons/{id}":        {{body: `{"name": "Renamed"}`}},
	"DELETE /v1/admin/coupons/{id}":       {{}},
	"POST /v1/admin/coupons/{id}/rebuild": {{}},
	"POST /v1/admin/coupons/{id}/restock": {{}},
	"GET /v1/admin/coupons/{id}/audit":    {{}},
	"GET /v1/admin/coupons/{id}/report":   {{}},
	"GET /v1/admin/coupons/{id}/timeline": {{}},
	"GET /v1/admin/coupons/{id}/funnel":   {{}},
	"GET /v1/admin/coupons/{id}/stores":   {{}},
	"PUT /v1/admin/coupons/{id}/stores":   {{body: `{"stores": []}`}},
	"PUT /v1/admin/coupons/{id}/draw":     {{body: `{"public_value": "7"}`, fails: true}},
	"GET /v1/admin/coupons/{id}/claims":   {{codes: toOwners}, {query: "?format=jsonl", codes: toOwners}},
	"GET /v1/admin/coupons/{id}/entries":  {{first: "wait", codes: toOwners}, {query: "?format=csv", first: "wait"}},

	"POST /v1/admin/coupons/{id}/batches":              {{body: `{"codes": ["{id}-new"]}`}},
	"GET /v1/admin/coupons/{id}/batches":               {{codes: toOwners}},
	"PATCH /v1/admin/coupons/{id}/batches/{batch}":     {{body: `{"online": false}`, codes: toOwners}},
	"DELETE /v1/admin/coupons/{id}/batches/{batch}":    {{}},
	"GET /v1/admin/coupons/{id}/batches/{batch}/codes": {{codes: toOwners}},

	"POST /v1/admin/find": {
		{body: `{"text": "{user}"}`, codes: toOwners}, {body: `{"text": "{claim}"}`, codes: toOwners},
		{body: `{"text": "{order}"}`, first: "redeem", codes: toOwners}, {body: `{"text": "{code}"}`, codes: toWhoTypedIt},
	},
	"POST /v1/admin/codes/lookup":            {{body: `{"code": "{code}"}`, codes: toWhoTypedIt}},
	"GET /v1/admin/users/{user}/claims":      {{codes: toOwners}},
	"GET /v1/admin/users/{user}/mails":       {{}},
	"POST /v1/admin/mails/{mail}/resend":     {{body: why}},
	"GET /v1/admin/claims/{claim}":           {{codes: toOwners}},
	"POST /v1/admin/claims/{claim}/replace":  {{body: why, codes: toOwners}},
	"POST /v1/admin/claims/{claim}/cancel":   {{body: why, codes: toOwners}},
	"POST /v1/admin/claims/{claim}/rollback": {{body: why, first: "redeem", codes: toOwners}},
	"POST /v1/admin/claims/{claim}/release":  {{body: why, first: "reserve", codes: toOwners}},
	"POST /v1/admin/claims/{claim}/extend":   {{body: `{"reason": "a complaint", "valid_until": "2999-01-01T00:00:00Z"}`, codes: toOwners}},

	"POST /v1/admin/coupons/{id}/grants": {
		{body: `{"reason": "a complaint", "user_id": "{user}"}`, codes: toOwners},
		{body: `{"reason": "a complaint", "audience": "{list}"}`, query: "?dry_run=true"},
	},
	"POST /v1/admin/coupons/{id}/cancellations": {{body: `{"reason": "a complaint", "audience": "{list}"}`}},
	"GET /v1/admin/jobs":                        {{}},
	"GET /v1/admin/jobs/{job}":                  {{}},
	"POST /v1/admin/jobs/{job}/stop":            {{}},

	"GET /v1/admin/audiences":                     {{}},
	"GET /v1/admin/audiences/{list}":              {{}},
	"POST /v1/admin/audiences/size":               {{body: `{"any_of": ["{list}"]}`}},
	"GET /v1/admin/audiences/shared/{id}/{other}": {{}},

	"GET /v1/admin/users/{user}/export": {{whole: true, codes: toOwners}},
	"GET /quan/upload":                  {{whole: true, query: "?quanId={id}&count=1"}},

	"PUT /v1/admin/audiences/{list}":                                 whole,
	"DELETE /v1/admin/audiences/{list}":                              whole,
	"DELETE /v1/admin/users/{user}":                                  whole,
	"GET /v1/admin/users/{user}/points":                              whole,
	"POST /v1/admin/users/{user}/points":                             whole,
	"POST /v1/admin/points/import":                                   whole,
	"GET /v1/admin/keys":                                             whole,
	"POST /v1/admin/keys":                                            whole,
	"DELETE /v1/admin/keys/{key}":                                    whole,
	"GET /v1/admin/doctor":                                           whole,
	"GET /v1/admin/instances":                                        whole,
	"POST /v1/admin/resume":                                          whole,
	"GET /v1/admin/locks":                                            whole,
	"DELETE /v1/admin/locks/{name}":                                  whole,
	"GET /v1/admin/dead-letters":                                     whole,
	"DELETE /v1/admin/dead-letters/{letter}":                         whole,
	"POST /v1/admin/dead-letters/{letter}/replay":                    whole,
	"GET /v1/admin/webhooks":                                         whole,
	"POST /v1/admin/webhooks":                                        whole,
	"GET /v1/admin/webhooks/{webhook}":                               whole,
	"PATCH /v1/admin/webhooks/{webhook}":                             whole,
	"DELETE /v1/admin/webhooks/{webhook}":                            whole,
	"POST /v1/admin/webhooks/{webhook}/replay":                       whole,
	"GET /v1/admin/webhooks/{webhook}/deliveries":                    whole,
	"GET /v1/admin/webhooks/{webhook}/deliveries/{delivery}":         whole,
	"POST /v1/admin/webhooks/{webhook}/deliveries/{delivery}/replay": whole,
}
