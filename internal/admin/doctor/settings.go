package doctor

import (
	"errors"
	"strings"

	"doorbuster/internal/auth"
)

func (in Installation) checkLogin() Check {
	const advice = "the integration page has the settings for common providers"
	switch err := in.Login.Check(); {
	case errors.Is(err, auth.ErrAnyAudience):
		return verdict(Warn, "%v", err).advise(advice)
	case err != nil:
		return verdict(Fail, "%v", err).advise(advice)
	}
	return verdict(Pass, "no token that was meant for somebody else is accepted")
}

func (in Installation) checkVariables() Check {
	if len(in.Unknown) > 0 {
		return verdict(Warn, "%s", strings.Join(in.Unknown, " ")).advise("correct or remove it")
	}
	return verdict(Pass, "every variable is known")
}
