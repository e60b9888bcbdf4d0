package rest

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/admin"
	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/admin/audit"
	"doorbuster/internal/admin/doctor"
	"doorbuster/internal/admin/job"
	"doorbuster/internal/admin/report"
	"doorbuster/internal/admin/resume"
	"doorbuster/internal/admin/support"
	"doorbuster/internal/auth/guest"
	"doorbuster/internal/coupon"
	"doorbuster/internal/discover"
	"doorbuster/internal/fleet"
	"doorbuster/internal/kit/page"
	"doorbuster/internal/kit/problem"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/ledger/points"
	"doorbuster/internal/lock"
	"doorbuster/internal/notify"
	"doorbuster/internal/notify/mail"
	"doorbuster/internal/notify/webhook"
	"doorbuster/internal/privacy"
	"doorbuster/internal/sale/audience"
	"doorbuster/internal/sale/catalog"
	"doorbuster/internal/sale/claim"
	"doorbuster/internal/sale/order"
	"doorbuster/internal/stock"
)

// schemaNames are the names of the bodies in the OpenAPI description. Generated
// clients use them, so they stay as they are when a Go type is moved or renamed.
var schemaNames = map[reflect.Type]string{
	reflect.TypeFor[actionlog.Action]():             "AdminAction",
	reflect.TypeFor[admin.Deletion]():               "AdminDeletion",
	reflect.TypeFor[admin.History]():                "AdminHistory",
	reflect.TypeFor[admin.Key]():                    "AdminKey",
	reflect.TypeFor[admin.KeyTerms]():               "IssueKeyInputBody",
	reflect.TypeFor[admin.Check]():                  "AdminCheck",
	reflect.TypeFor[admin.Preview]():                "AdminPreview",
	reflect.TypeFor[coupon.Event]():                 "CouponEvent",
	reflect.TypeFor[coupon.Group]():                 "CouponGroup",
	reflect.TypeFor[page.Page[coupon.Group]]():      "PageCouponGroup",
	reflect.TypeFor[admin.View]():                   "AdminView",
	reflect.TypeFor[resume.Loss]():                  "ResumeLoss",
	reflect.TypeFor[resume.Options]():               "ResumeOptions",
	reflect.TypeFor[resume.Outcome]():               "ResumeOutcome",
	reflect.TypeFor[audience.List]():                "AudienceList",
	reflect.TypeFor[audience.Reach]():               "AudienceReach",
	reflect.TypeFor[audience.Report]():              "AudienceReport",
	reflect.TypeFor[guest.Challenge]():              "GuestChallenge",
	reflect.TypeFor[guest.Record]():                 "GuestRecord",
	reflect.TypeFor[guest.Sent]():                   "GuestSent",
	reflect.TypeFor[guest.Token]():                  "GuestToken",
	reflect.TypeFor[audit.Finding]():                "AuditFinding",
	reflect.TypeFor[audit.Report]():                 "AuditReport",
	reflect.TypeFor[belongings]():                   "Belongings",
	reflect.TypeFor[catalog.Status]():               "CatalogStatus",
	reflect.TypeFor[catalog.Stock]():                "CatalogStock",
	reflect.TypeFor[admin.Batch]():                  "CouponBatch",
	reflect.TypeFor[coupon.Report]():                "CouponReport",
	reflect.TypeFor[coupon.Skip]():                  "CouponSkip",
	reflect.TypeFor[coupon.Card]():                  "CouponCard",
	reflect.TypeFor[discover.Card]():                "DiscoverCard",
	reflect.TypeFor[discover.DayFigures]():          "DiscoverDayFigures",
	reflect.TypeFor[discover.Figures]():             "DiscoverFigures",
	reflect.TypeFor[discover.Found]():               "DiscoverFound",
	reflect.TypeFor[discover.Funnel]():              "DiscoverFunnel",
	reflect.TypeFor[discover.Store]():               "DiscoverStore",
	reflect.TypeFor[discover.Trend]():               "DiscoverTrend",
	reflect.TypeFor[discover.Trends]():              "DiscoverTrends",
	reflect.TypeFor[discover.Wish]():                "DiscoverWish",
	reflect.TypeFor[entry.Draw]():                   "Draw",
	reflect.TypeFor[entry.Entry]():                  "Entry",
	reflect.TypeFor[page.Page[entry.Entry]]():       "PageEntry",
	reflect.TypeFor[fleet.Instance]():               "FleetInstance",
	reflect.TypeFor[fleet.Slot]():                   "FleetSlot",
	reflect.TypeFor[issuedIDs]():                    "IssuedIDs",
	reflect.TypeFor[job.Job]():                      "Job",
	reflect.TypeFor[job.Mention]():                  "JobMention",
	reflect.TypeFor[job.PassedOver]():               "JobPassedOver",
	reflect.TypeFor[job.Progress]():                 "JobProgress",
	reflect.TypeFor[page.Page[job.Job]]():           "PageJob",
	reflect.TypeFor[page.Page[job.PassedOver]]():    "PageJobPassedOver",
	reflect.TypeFor[ledger.Claim]():                 "LedgerClaim",
	reflect.TypeFor[ledger.DeadLetter]():            "LedgerDeadLetter",
	reflect.TypeFor[lock.Info]():                    "LockInfo",
	reflect.TypeFor[mail.Mail]():                    "Mail",
	reflect.TypeFor[page.Page[mail.Mail]]():         "MailPage",
	reflect.TypeFor[notify.InboxPage]():             "NotifyInboxPage",
	reflect.TypeFor[notify.Notice]():                "NotifyNotice",
	reflect.TypeFor[notify.Tally]():                 "NotifyTally",
	reflect.TypeFor[notify.Ticket]():                "NotifyTicket",
	reflect.TypeFor[order.Offer]():                  "OrderOffer",
	reflect.TypeFor[order.Voucher]():                "OrderVoucher",
	reflect.TypeFor[page.Page[actionlog.Action]]():  "PageAdminAction",
	reflect.TypeFor[page.Page[admin.Key]]():         "PageAdminKey",
	reflect.TypeFor[page.Page[admin.View]]():        "PageAdminView",
	reflect.TypeFor[page.Page[audience.List]]():     "PageAudienceList",
	reflect.TypeFor[page.Page[admin.Batch]]():       "PageCouponBatch",
	reflect.TypeFor[page.Page[discover.Found]]():    "PageDiscoverFound",
	reflect.TypeFor[page.Page[discover.Wish]]():     "PageDiscoverWish",
	reflect.TypeFor[page.Page[fleet.Instance]]():    "PageFleetInstance",
	reflect.TypeFor[page.Page[ledger.Claim]]():      "PageLedgerClaim",
	reflect.TypeFor[page.Page[ledger.DeadLetter]](): "PageLedgerDeadLetter",
	reflect.TypeFor[page.Page[lock.Info]]():         "PageLockInfo",
	reflect.TypeFor[page.Page[webhook.Webhook]]():   "PageWebhook",
	reflect.TypeFor[page.Page[webhook.Delivery]]():  "PageWebhookDelivery",
	reflect.TypeFor[points.Account]():               "PointsAccount",
	reflect.TypeFor[points.Movement]():              "PointsEntry",
	reflect.TypeFor[points.Imported]():              "PointsImported",
	reflect.TypeFor[points.Line]():                  "PointsLine",
	reflect.TypeFor[points.Purse]():                 "PointsPurse",
	reflect.TypeFor[points.Statement]():             "PointsStatement",
	reflect.TypeFor[Problem]():                      "Problem",
	reflect.TypeFor[quanBatch]():                    "QuanBatch",
	reflect.TypeFor[quanClaim]():                    "QuanClaim",
	reflect.TypeFor[quanReply[quanBatch]]():         "QuanReplyQuanBatch",
	reflect.TypeFor[quanReply[quanClaim]]():         "QuanReplyQuanClaim",
	reflect.TypeFor[report.AddressTally]():          "ReportAddressTally",
	reflect.TypeFor[report.BatchTally]():            "ReportBatchTally",
	reflect.TypeFor[report.DayTally]():              "ReportDayTally",
	reflect.TypeFor[report.Group]():                 "ReportGroup",
	reflect.TypeFor[report.Member]():                "ReportMember",
	reflect.TypeFor[report.Overlap]():               "ReportOverlap",
	statusCounts:                                    "ReportStatuses",
	reflect.TypeFor[report.SellOut]():               "ReportSellOut",
	reflect.TypeFor[report.Series]():                "ReportSeries",
	reflect.TypeFor[report.Step]():                  "ReportStep",
	reflect.TypeFor[report.StoreSum]():              "ReportStoreSum",
	reflect.TypeFor[report.Sum]():                   "ReportSum",
	reflect.TypeFor[report.Takings]():               "ReportTakings",
	reflect.TypeFor[report.Timeline]():              "ReportTimeline",
	reflect.TypeFor[report.Totals]():                "ReportTotals",
	reflect.TypeFor[stock.Audience]():               "StockAudience",
	reflect.TypeFor[stock.EarlyAccess]():            "EarlyAccess",
	reflect.TypeFor[claim.EarlyStart]():             "EarlyStart",
	reflect.TypeFor[stock.Rounds]():                 "Rounds",
	reflect.TypeFor[storeList]():                    "StoreList",
	reflect.TypeFor[support.Case]():                 "SupportCase",
	reflect.TypeFor[support.Found]():                "SupportFound",
	reflect.TypeFor[support.Shopper]():              "SupportShopper",
	reflect.TypeFor[ledger.Event]():                 "LedgerEvent",
	reflect.TypeFor[ledger.Takings]():               "Takings",
	reflect.TypeFor[caseBody]():                     "SupportReason",
	reflect.TypeFor[problem.Warning]():              "Warning",
	reflect.TypeFor[problem.Values]():               "ProblemValues",
	reflect.TypeFor[problem.Part]():                 "ProblemPart",
	reflect.TypeFor[problem.Example]():              "ProblemExample",
	reflect.TypeFor[problem.Column]():               "ProblemColumn",
	reflect.TypeFor[doctor.Check]():                 "DoctorCheck",
	reflect.TypeFor[doctor.Health]():                "DoctorHealth",
	reflect.TypeFor[doctor.Report]():                "DoctorReport",
	reflect.TypeFor[doctor.Trouble]():               "DoctorTrouble",
	reflect.TypeFor[privacy.Export]():               "UserExport",
	reflect.TypeFor[privacy.Erasure]():              "UserErasure",
	reflect.TypeFor[checkedCode]():                  "TypedCode",
	reflect.TypeFor[webhook.Webhook]():              "Webhook",
	reflect.TypeFor[webhook.Delivery]():             "WebhookDelivery",
	reflect.TypeFor[webhook.Fields]():               "WebhookFields",
	reflect.TypeFor[webhook.Replayed]():             "WebhookReplayed",
}

// schemaName panics on a body that has no name yet, so no API starts with one.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if name, listed := schemaNames[t]; listed {
		return name
	}
	if t.Kind() == reflect.Struct && t.Name() != "" && t != reflect.TypeFor[time.Time]() {
		panic(fmt.Sprintf("add %s to schemaNames", t))
	}
	return huma.DefaultSchemaNamer(t, hint)
}

const schemaPrefix = "#/components/schemas/"

func newSchemas() huma.Registry {
	schemas := huma.NewMapRegistry(schemaPrefix, schemaName)
	schemas.RegisterTypeAlias(reflect.TypeFor[ledger.Status](), reflect.TypeFor[anyStatus]())
	schemas.RegisterTypeAlias(reflect.TypeFor[report.Statuses](), statusCounts)
	return schemas
}

// These describe a claim's status from the ledger's table.
type (
	anyStatus      string
	recordedStatus string
)

func (anyStatus) Schema(huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, facts := range ledger.Statuses {
		schema.Enum = append(schema.Enum, string(facts.Status))
	}
	return schema
}

func (recordedStatus) Schema(huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, status := range ledger.RecordedStatuses() {
		schema.Enum = append(schema.Enum, string(status))
	}
	return schema
}

// statusCounts is a struct with a number for each recorded status.
var statusCounts = func() reflect.Type {
	var fields []reflect.StructField
	for _, status := range ledger.RecordedStatuses() {
		fields = append(fields, reflect.StructField{
			Name: strings.ToUpper(string(status)), Type: reflect.TypeFor[int64](), Tag: reflect.StructTag(`json:"` + status + `"`),
		})
	}
	return reflect.StructOf(fields)
}()
