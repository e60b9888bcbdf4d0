package doctor

import "context"

// checkLogin only warns, since sales and keys do not need the provider.
func (in Installation) checkLogin(ctx context.Context) Check {
	if in.TryLogin == nil {
		return verdict(Pass, "none is set up, so staff sign in with keys")
	}
	if err := in.TryLogin(ctx); err != nil {
		return verdict(Warn, "%v", err).advise("check DOORBUSTER_OIDC_ISSUER, _CLIENT_ID and _CLIENT_SECRET; until then, staff can sign in only with keys")
	}
	return verdict(Pass, "it answers, and does not refuse the client's id and secret")
}
