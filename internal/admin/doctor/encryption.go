package doctor

import (
	"context"
	"errors"

	"doorbuster/internal/store/crypt"
)

// checkEncryption says what a backup would show.
func (in Installation) checkEncryption(ctx context.Context) Check {
	const runSeal = "give every API and worker the same DOORBUSTER_CODE_KEY, and run `doorbuster seal`"
	switch state, err := crypt.Read(ctx, in.DB); {
	case errors.Is(err, crypt.ErrLacksKey):
		return verdict(Fail, "%v", err).advise("check DOORBUSTER_CODE_KEY")
	case err != nil:
		return verdict(Fail, "%v", err).advise("connect as the user that Doorbuster runs as")
	case state.First().Plain():
		return verdict(Pass, "none, so a backup shows every code; DOORBUSTER_CODE_KEY turns it on")
	case state.Sealed():
		return verdict(Pass, "codes and secrets are sealed with the key %s", state.Current().ID())
	case state.Current().Plain():
		return verdict(Warn, "a key is set, but all codes are stored in plain text, new ones too").advise(runSeal)
	case state.HasPlain():
		return verdict(Warn, "new codes are sealed, but earlier ones are still stored in plain text").advise(runSeal)
	default:
		return verdict(Warn, "not everything has moved to the key %s yet, so the other keys are still needed", state.First().ID()).advise(runSeal)
	}
}
