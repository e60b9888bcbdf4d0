package guest

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/altcha-org/altcha-lib-go"

	"doorbuster/internal/kit/problem"
)

const (
	// difficulty is the most hashes that a challenge takes. Half of them is a second or two on a phone.
	difficulty    = 100_000
	challengeLife = 15 * time.Minute
)

var (
	errNoProof  = problem.New(problem.Invalid, "{proof} must be the solution of a challenge from GET /v1/guests/challenge, as ALTCHA encodes it")
	errOldProof = problem.New(problem.Expired, "{proof} has been used or has expired; solve a new challenge, and send this again")
)

// Challenge is a proof of work to be done, in ALTCHA's first format.
type Challenge struct {
	Algorithm string `json:"algorithm"`
	Challenge string `json:"challenge" doc:"The hash of the salt followed by the number that is to be found."`
	MaxNumber int64  `json:"maxNumber"`
	Salt      string `json:"salt"`
	Signature string `json:"signature"`
}

func (k Key) forChallenges() string { return hex.EncodeToString(k.derive("challenge")) }

// challenge is signed and not stored, so any instance takes its proof.
func (k Key) challenge(now time.Time) (Challenge, error) {
	c, err := altcha.CreateChallenge(altcha.ChallengeOptions{HMACKey: k.forChallenges(), MaxNumber: difficulty, Expires: new(now.Add(challengeLife))})
	if err != nil {
		return Challenge{}, fmt.Errorf("make a challenge: %w", err)
	}
	return Challenge(c), nil
}

// checkProof returns the challenge that a proof solves. That is the same however the proof is spelt.
func (k Key) checkProof(proof string, now time.Time) (challenge []byte, err error) {
	var payload altcha.Payload
	decoded, err := base64.StdEncoding.DecodeString(proof)
	if err != nil || json.Unmarshal(decoded, &payload) != nil || payload.Algorithm != string(altcha.SHA256) {
		return nil, errNoProof
	}
	if solved, err := altcha.VerifySolution(payload, k.forChallenges(), false); err != nil || !solved {
		return nil, errNoProof
	}
	if expires, err := strconv.ParseInt(altcha.ExtractParams(payload).Get("expires"), 10, 64); err != nil || now.Unix() > expires {
		return nil, errOldProof
	}
	return hex.DecodeString(payload.Challenge)
}
