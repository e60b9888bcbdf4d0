package rest

import (
	"context"
	"reflect"

	"doorbuster/internal/admin"
	"doorbuster/internal/auth"
	"doorbuster/internal/coupon"
	"doorbuster/internal/ledger"
)

// This file looks into every request and answer of staff by the types in them, so that no route has to remember to.

// keepingCodes returns a handler that takes no stored code in a reason, and gives none out unlogged.
func keepingCodes[I, O any](a *api, handle func(context.Context, *I) (*O, error)) func(context.Context, *I) (*O, error) {
	return func(ctx context.Context, in *I) (*O, error) {
		if err := refuseCodesIn(ctx, a, in); err != nil {
			return nil, err
		}
		out, err := handle(ctx, in)
		if err != nil {
			return nil, err
		}
		return out, logCodesIn(ctx, a, out)
	}
}

// logCodesIn writes to the action log which stored codes an answer shows. If it fails, the answer must not be sent.
func logCodesIn[T any](ctx context.Context, a *api, answer T) error {
	x, body := exchangeOf(ctx), reflect.ValueOf(answer)
	var seen admin.Sighting
	for _, c := range within[ledger.Claim](body) {
		seen.Claim(&c)
	}
	for _, c := range within[coupon.Code](body) {
		seen.Code(c)
	}
	for _, c := range within[coupon.Coupon](body) {
		seen.Coupon(&c)
	}
	for _, b := range within[admin.Batch](body) {
		seen.Batch(&b)
	}
	return a.Reader.LogSighting(ctx, x.Actor, x.operation, &seen)
}

// refuseCodesIn refuses an input whose reason contains a stored code.
func refuseCodesIn[T any](ctx context.Context, a *api, input T) error {
	for _, why := range within[Why](reflect.ValueOf(input)) {
		if err := a.Desk.CheckReason(ctx, exchangeOf(ctx).Actor, why.Reason); err != nil {
			return err
		}
	}
	return nil
}

// within returns every T that can be reached from v through exported fields.
func within[T any](v reflect.Value) (found []T) {
	switch v.Kind() { //nolint:exhaustive // the other kinds hold nothing
	case reflect.Pointer, reflect.Interface:
		return within[T](v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return nil
		}
		for _, element := range v.Seq2() {
			found = append(found, within[T](element)...)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[T]() {
			one, _ := reflect.TypeAssert[T](v)
			return []T{one}
		}
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() || field.Anonymous {
				found = append(found, within[T](v.Field(i))...)
			}
		}
	}
	return found
}

// CodeChoice is in the input of a list that shows codes to the owner.
type CodeChoice struct {
	Codes bool `query:"codes" default:"true" doc:"With false the list shows no codes, so that reading it again and again adds nothing to the action log."`
}

// reader returns the actor for whom the list is read.
func (c CodeChoice) reader(ctx context.Context) auth.Actor {
	who := exchangeOf(ctx).Actor
	if !c.Codes {
		who.Role = auth.Viewer
	}
	return who
}
