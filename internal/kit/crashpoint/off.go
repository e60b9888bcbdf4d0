//go:build !chaos

package crashpoint

// Reach marks a moment at which a crash would be most awkward.
func Reach(string) {}
