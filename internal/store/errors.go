package store

import (
	"crypto/tls"
	"errors"
	"net"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// SQLSTATE codes.
const (
	UniqueViolation      = "23505"
	LockNotAvailable     = "55P03"
	noPrivilege          = "42501"
	deadlock             = "40P01"
	serializationFailure = "40001"
)

// SQLState returns the server's code for err, or "" if it is not the server's.
func SQLState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

// IsBadData reports whether PostgreSQL refused the values of a statement, so
// that sending them again cannot succeed.
func IsBadData(err error) bool {
	state := SQLState(err)
	return strings.HasPrefix(state, "22") || strings.HasPrefix(state, "23") || strings.HasPrefix(state, "54")
}

// poolerRefusal matches what PgBouncer says, all under one code, when waiting would not help.
var poolerRefusal = regexp.MustCompile(`unsupported startup parameter|no such (database|user)|authentication failed|SSL required`)

// IsMisconfigured reports whether a server has refused the credentials, the database or the certificates.
func IsMisconfigured(err error) bool {
	state := SQLState(err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, failed := errors.AsType[*net.OpError](err)
	return strings.HasPrefix(state, "28") || state == "3D000" || state == noPrivilege || state == "08P01" && poolerRefusal.MatchString(err.Error()) ||
		untrusted || failed && network.Op == "remote error" || errors.Is(err, ErrNoSessions) || errors.Is(err, errOtherDatabase) ||
		errors.Is(err, ErrOpenTables) || errors.Is(err, errEncoding)
}
