package mail

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"doorbuster/internal/auth/guest"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
	"doorbuster/internal/ledger/entry"
	"doorbuster/internal/notify/words"
	"doorbuster/internal/store"
)

// news is a mail with what it is about, as the ledger has that now.
type news struct {
	Mail
	coupon   coupon.Coupon
	claim    ledger.Claim // zero for a loss
	entry    entry.Entry  // only for a loss
	served   bool         // the user has lost this coupon and holds another of its group
	language string
}

// claimStatuses say in which status a claim must still be, for each kind of mail about one.
var claimStatuses = map[Kind]ledger.Status{
	Claimed: ledger.Confirmed, Won: ledger.Confirmed, Held: ledger.Held, WonHeld: ledger.Held, Expired: ledger.Expired,
}

func readNews(ctx context.Context, db store.Querier, m Mail) (n news, err error) {
	n.Mail = m
	if n.coupon, err = coupon.Get(ctx, db, m.Coupon); err != nil {
		return n, err
	}
	languages, err := guest.Languages(ctx, db, []string{m.User})
	if err != nil {
		return n, err
	}
	n.language = languages[m.User]
	if m.Kind == Lost {
		err := n.readLoss(ctx, db)
		return n, err
	}
	claims, err := ledger.Find(ctx, db, []int64{m.Claim})
	if n.claim = claims[0]; err != nil || n.claim.OrderID == 0 {
		return n, err
	}
	orders, err := ledger.InOrders(ctx, db, []int64{n.claim.OrderID})
	if err != nil {
		return n, err
	}
	// The news holds for what is left of an order, even if its first code has been redeemed meanwhile.
	if left := slices.DeleteFunc(orders[0], func(c ledger.Claim) bool { return c.Status != claimStatuses[m.Kind] }); len(left) > 0 {
		n.claim = left[0].With(left)
	}
	return n, nil
}

func (n *news) readLoss(ctx context.Context, db store.Querier) error {
	pairs := []ledger.UserCoupon{{Coupon: n.Coupon, User: n.User}}
	entries, err := entry.Find(ctx, db, pairs)
	if err != nil {
		return err
	}
	served, err := ledger.ServedByGroup(ctx, db, pairs)
	n.entry, n.served = entries[0], served[pairs[0]]
	return err
}

// outdated says why the mail must not be sent any more, or returns "".
func (n *news) outdated(now time.Time) string {
	switch {
	case !n.coupon.Mail:
		return "the coupon sends no mail any more"
	case n.claim.User != n.User && n.entry.User != n.User:
		return "the user no longer has what it is about"
	case n.Kind == Lost && lossPhrases[n.entry.Status] == "":
		return "the entry is " + string(n.entry.Status) + " by now"
	case n.served:
		return "the user has another coupon of the group"
	case n.Kind == Lost:
		return ""
	case n.claim.Status != claimStatuses[n.Kind]:
		return "the claim is " + string(n.claim.Status) + " by now"
	case n.claim.Doubtful:
		return "the order may have been paid before a restore"
	case n.claim.Status == ledger.Held && !now.Before(n.claim.ExpiresAt):
		return "the time to pay is over"
	case n.claim.Status == ledger.Confirmed && n.claim.Outdated(now):
		return "the code has expired"
	}
	return ""
}

// lossPhrases explain a loss, by the status that the entry has now.
var lossPhrases = map[entry.Status]string{entry.Waiting: "mail.sold_out", entry.Lost: "mail.ended", entry.Skipped: "entry.skipped"}

// letterOf puts news into words.
func (m *Mailer) letterOf(n *news) Letter {
	say := m.In(n.language)
	subject := say.Say("mail."+string(n.Kind), words.Values{"name": n.coupon.Name})
	l := Letter{
		ID: n.Key, To: n.User, Language: n.language, Subject: subject, Heading: subject, Image: n.coupon.ImageURL,
		Footer: Link{say.Say("mail.deal", nil), m.PublicURL + "/shop?coupon=" + url.QueryEscape(n.Coupon)},
	}
	order := strconv.FormatInt(cmp.Or(n.claim.OrderID, n.Claim), 10)
	switch n.Kind {
	case Lost:
		l.Paragraphs = []string{say.Say(lossPhrases[n.entry.Status], nil)}
		return l
	case Expired:
		l.Paragraphs = []string{say.Say("claim.expired", nil)}
	case Held, WonHeld:
		l.Paragraphs = []string{say.Say("mail.pay_by", words.Values{"time": m.moment(say, n.claim.ExpiresAt)})}
		payable := strconv.FormatInt(n.claim.ID, 10)
		l.Button = Link{say.Say("pay", nil), m.absolute(strings.NewReplacer("{claim}", payable, "{coupon}", n.Coupon).Replace(m.PayURL))}
	case Claimed, Won:
		m.addCodes(&l, say, n)
	}
	if n.claim.Quantity > 1 {
		l.Notes = append(l.Notes, say.Say("quantity.ordered", words.Values{"n": strconv.Itoa(n.claim.Quantity)}))
	}
	l.Notes = append(l.Notes, say.Say("order_number", words.Values{"id": order}))
	return l
}

func (m *Mailer) addCodes(l *Letter, say words.Phrases, n *news) {
	until := n.claim.ValidUntil // the earliest of any code
	for _, c := range append([]ledger.Claim{n.claim}, n.claim.Others...) {
		if until.IsZero() || !c.ValidUntil.IsZero() && c.ValidUntil.Before(until) {
			until = c.ValidUntil
		}
		if c.Code == "" {
			continue
		}
		code := Code{Text: c.Code, QR: say.Say("claim.qr", nil)}
		for _, name := range slices.Sorted(maps.Keys(c.Details)) {
			code.Details = append(code.Details, Detail{name, c.Details[name]})
		}
		l.Codes = append(l.Codes, code)
	}
	if len(l.Codes) > 1 {
		l.Paragraphs = []string{say.Say("mail.codes", nil)}
	} else if len(l.Codes) == 1 {
		l.Paragraphs = []string{say.Say("mail.code", nil)}
	}
	l.Button = Link{say.Say("use", nil), coupon.UseLink(n.coupon.UseURL, n.claim.Code)}
	if !until.IsZero() {
		l.Notes = []string{say.Say("valid_until", words.Values{"time": m.lastDay(say, until)})}
	}
}

// lastDay names the day before an instant that is midnight in the shop's zone, and any other instant in full.
func (m *Mailer) lastDay(say words.Phrases, until time.Time) string {
	if last := until.In(m.Zone).Add(-time.Nanosecond); last.Day() != until.In(m.Zone).Day() {
		return date(say, last)
	}
	return m.moment(say, until)
}

func (m *Mailer) moment(say words.Phrases, t time.Time) string {
	t = t.In(m.Zone)
	return say.Say("mail.time", words.Values{"date": date(say, t), "clock": t.Format("15:04"), "zone": t.Format("MST")})
}

func date(say words.Phrases, t time.Time) string {
	month := t.Month().String()
	if names := strings.Split(say.Say("mail.months", nil), ","); len(names) == int(time.December) {
		month = strings.TrimSpace(names[t.Month()-1])
	}
	return say.Say("mail.date", words.Values{"day": strconv.Itoa(t.Day()), "month": month, "year": strconv.Itoa(t.Year())})
}
