package app

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/kelseyhightower/envconfig"
)

// secrets are the variables that may come from a file, each with whether it is a list.
var secrets = map[string]bool{
	"DATABASE_URL": false, "DATABASE_DIRECT_URL": false, "REDIS_URL": false, "LOCK_REDIS_URLS": true,
	"ADMIN_KEY": true, "SERVICE_KEY": true, "CODE_KEY": true, "JWT_SECRET": false, "JWKS_URL": false, "SMTP_URL": false,
	"OIDC_CLIENT_SECRET": false,
}

// othersRead matches the variables of the command line, of the tests and of Compose, and those that Kubernetes makes up for a service.
var othersRead = regexp.MustCompile(`^(URL|CHROMIUM|PROMTOOL|POSTGRES_BIN|REDIS_SERVER|TEST_DOCKER|CRASH_AT|FREEZE_AT|SERVER_PASSWORD|` +
	`(\w+_)?(SERVICE_HOST|SERVICE_PORT\w*|PORT(_\d\w+)?))$`)

// ReadSettings reads the environment. An empty variable counts as unset.
func ReadSettings() (s Settings, err error) {
	if err := ReadSecretFiles(); err != nil {
		return s, err
	}
	for _, name := range ownVariables() {
		if os.Getenv(envPrefix+"_"+name) == "" {
			_ = os.Unsetenv(envPrefix + "_" + name) // the name came from the environment, so it is valid
		}
	}
	err = envconfig.Process(envPrefix, &s)
	// No secret has a type that can fail to parse, so the cause may be shown.
	if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
		return s, fmt.Errorf("%s: %w", bad.KeyName, bad.Err)
	}
	for _, list := range [][]string{s.AdminKey, s.ServiceKey, s.CORSOrigins, s.LockRedisUrls} {
		for i := range list {
			list[i] = strings.TrimSpace(list[i])
		}
	}
	return s, err
}

// ReadSecretFiles puts in place of each variable NAME_FILE the variable NAME, with that file's text.
func ReadSecretFiles() error {
	for name, isList := range secrets {
		variable := envPrefix + "_" + name
		path := os.Getenv(variable + "_FILE")
		if path == "" {
			continue
		}
		content, err := os.ReadFile(path)
		text := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
		if isList {
			text = strings.Join(strings.Fields(strings.ReplaceAll(text, ",", " ")), ",")
		}
		switch {
		case os.Getenv(variable) != "":
			err = fmt.Errorf("%s is set as well; set only one of them", variable)
		case err != nil:
		case text == "" || strings.ContainsRune(text, 0):
			err = errors.New("the file is empty, or is not UTF-8 text")
		default:
			err = errors.Join(os.Setenv(variable, text), os.Unsetenv(variable+"_FILE"))
		}
		if err != nil {
			return blame(name+"_FILE", err)
		}
	}
	return nil
}

func ownVariables() (names []string) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if name, ours := strings.CutPrefix(name, envPrefix+"_"); ours {
			names = append(names, name)
		}
	}
	return names
}

// unknownVariables says, for each variable that nothing reads, which was probably meant.
func unknownVariables() (complaints []string) {
	var listing strings.Builder
	_ = envconfig.Usagef("", new(Settings), &listing, "{{range .}}{{usage_key .}} {{end}}") // the template is well formed
	known := strings.Fields(listing.String())
	for name := range secrets {
		known = append(known, name+"_FILE")
	}
	for _, name := range ownVariables() {
		if slices.Contains(known, name) || othersRead.MatchString(name) {
			continue
		}
		distance := func(to string) int { return levenshtein.ComputeDistance(strings.ToUpper(name), to) }
		nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
		complaints = append(complaints, fmt.Sprintf("%s_%s is not a setting; did you mean %[1]s_%[3]s?", envPrefix, name, nearest))
	}
	return complaints
}
