// Package crashpoint names the moments at which tests kill or freeze a
// process. Unless the program is built with the tag "chaos" it does nothing.
package crashpoint
