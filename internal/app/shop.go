package app

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"doorbuster/internal/admin/actionlog"
	"doorbuster/internal/auth/session"
	"doorbuster/internal/discover"
	"doorbuster/internal/http/rest"
	"doorbuster/internal/notify/words"

	"doorbuster/internal/http/web"
	"doorbuster/internal/sale/catalog"
)

const demoTokenLife = 12 * time.Hour

// ShopSettings are those of the shopper page, the widget and the mails.
type ShopSettings struct {
	ShopName      string `split_words:"true" default:"Doorbuster"`
	ShopLogo      string `split_words:"true"`
	ShopColor     string `split_words:"true"`
	ShopPayURL    string `split_words:"true"`
	ShopSignInURL string `split_words:"true"`
	ShopWords     string `split_words:"true"`
	PathPrefix    string `split_words:"true"`
}

var (
	linkPattern  = regexp.MustCompile(`^(https?://[\w.:-]+(/\S*)?|/\S*)?$`)
	colorPattern = regexp.MustCompile(`^(#[0-9a-fA-F]{6})?$`)
)

func (s ShopSettings) check() error {
	const link = "must be a link like https://shop.example/path"
	_, err := words.Load(s.ShopWords)
	return errors.Join(
		blame("SHOP_WORDS", err),
		require(linkPattern.MatchString(s.ShopLogo), "SHOP_LOGO", link),
		require(linkPattern.MatchString(s.ShopPayURL), "SHOP_PAY_URL", link),
		require(linkPattern.MatchString(s.ShopSignInURL), "SHOP_SIGN_IN_URL", link),
		require(colorPattern.MatchString(s.ShopColor), "SHOP_COLOR", "must be a colour like #1a7f64"),
		require(rest.ValidPrefix(s.PathPrefix), "PATH_PREFIX", "must be a path like /deals, without a final slash"),
	)
}

func (p *process) newPages(guard *rest.Guard, stores discover.Stores) (*web.Pages, error) {
	s := &p.settings
	phrases, err := words.Load(s.ShopWords)
	if err != nil {
		return nil, err
	}
	login, err := p.newStaffLogin()
	if err != nil {
		return nil, err
	}
	pages := &web.Pages{
		Shop: web.Shop{
			Name: s.ShopName, Logo: s.ShopLogo, Color: s.ShopColor, PayURL: s.ShopPayURL, SignInURL: s.ShopSignInURL,
			TimeZone: s.TimeZone, CheckIn: s.CheckInPoints > 0,
		},
		Sharing: web.Sharing{PublicURL: strings.TrimRight(s.PublicURL, "/"), CORSOrigins: s.CORSOrigins},
		Words:   phrases, HasStores: catalog.Cached(stores.Any), Sessions: session.NewStore(p.rdb), Verify: guard.Verify, Log: p.log,
		Login: login, PathPrefix: s.PathPrefix, Address: guard.Address,
		Record: func(ctx context.Context, a actionlog.Action) error { return actionlog.Record(ctx, p.db, a) },
		Ping:   func(ctx context.Context) error { return errors.Join(p.rdb.Ping(ctx).Err(), p.db.Ping(ctx)) },
	}
	if s.Demo && s.JWTSecret != "" {
		pages.DemoToken = func(user string) (string, error) { return s.login().Sign(user, demoTokenLife) }
	}
	return pages, nil
}
