package doctor

import (
	"strings"
)

func (in Installation) checkVariables() Check {
	if len(in.Unknown) > 0 {
		return verdict(Warn, "%s", strings.Join(in.Unknown, " ")).advise("correct or remove it")
	}
	return verdict(Pass, "every variable is known")
}
