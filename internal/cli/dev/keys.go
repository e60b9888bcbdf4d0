package dev

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The variables that hold keys.
const (
	adminKeyVar   = "DOORBUSTER_ADMIN_KEY"
	serviceKeyVar = "DOORBUSTER_SERVICE_KEY"
	jwtSecretVar  = "DOORBUSTER_JWT_SECRET"
)

// SupplyKeys sets each key variable that is empty to the key kept under dir,
// making that on first use.
func SupplyKeys(dir string) error {
	files := map[string]string{adminKeyVar: "admin", serviceKeyVar: "service"}
	if os.Getenv("DOORBUSTER_JWKS_URL") == "" {
		files[jwtSecretVar] = "jwt"
	}
	for variable, file := range files {
		if os.Getenv(variable) != "" {
			continue
		}
		key, err := secret(dir, file)
		if err != nil {
			return err
		}
		if err := os.Setenv(variable, key); err != nil {
			return err
		}
	}
	return nil
}

// firstKey returns one of the keys that a variable lists.
func firstKey(variable string) string {
	key, _, _ := strings.Cut(os.Getenv(variable), ",")
	return strings.TrimSpace(key)
}

// secret returns the text of dir/keys/name, which it fills at random if missing.
func secret(dir, name string) (string, error) {
	path := filepath.Join(dir, "keys", name)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(strings.ToLower(rand.Text() + rand.Text()))
		err = writePrivate(path, text)
	}
	if err != nil {
		return "", fmt.Errorf("keep the %s key: %w", name, err)
	}
	return strings.TrimSpace(string(text)), nil
}

// writePrivate replaces a file whole or not at all. Only its owner can read it.
func writePrivate(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// exportVariables writes a file with which a shell takes on these variables.
func exportVariables(path string, variables ...string) error {
	var text []byte
	for _, variable := range variables {
		if value := os.Getenv(variable); value != "" {
			text = fmt.Appendf(text, "export %s=%s\n", variable, shellQuote(value))
		}
	}
	return writePrivate(path, text)
}

func shellQuote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
