package localstack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// ErrMissing means that a program is not installed.
var ErrMissing = errors.New("not installed")

// Program is something from the system's packages that Doorbuster runs.
type Program struct {
	Name string // as people call it

	commands  []string // the first that is found wins
	places    []string // patterns of folders that are searched after PATH
	env       string   // the variable that overrides the search, if any
	envFolder bool     // env names the program's folder, not the program
	apt, brew string   // the packages that hold it, separated by spaces
	oldest    int      // the lowest major version that will do, if that matters
}

// The programs. Only the first two are needed to run Doorbuster.
var (
	RedisProgram = Program{
		Name:     "Redis",
		commands: []string{"redis-server", "valkey-server"},
		env:      "DOORBUSTER_REDIS_SERVER",
		apt:      "redis-server",
		brew:     "redis",
		oldest:   7,
	}
	PostgresProgram = Program{
		Name:     "PostgreSQL",
		commands: []string{"postgres"},
		places: []string{
			"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin",
			"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
			"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
		},
		env:       "DOORBUSTER_POSTGRES_BIN",
		envFolder: true,
		apt:       "postgresql",
		brew:      "postgresql@17",
	}
	// The headless shell runs the browser tests in half the time.
	ChromiumProgram = Program{
		Name:     "Chromium",
		commands: []string{"chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "Google Chrome", "Chromium"},
		places:   []string{"/Applications/Google Chrome.app/Contents/MacOS", "/Applications/Chromium.app/Contents/MacOS"},
		env:      "DOORBUSTER_CHROMIUM",
		apt:      "chromium-headless-shell",
		brew:     "google-chrome",
	}
	PromtoolProgram = Program{
		Name:     "promtool",
		commands: []string{"promtool"},
		env:      "DOORBUSTER_PROMTOOL",
		apt:      "prometheus",
		brew:     "prometheus",
	}
	// The manual's check of a draw needs jq, and curl.
	JQProgram = Program{
		Name:     "jq",
		commands: []string{"jq"},
		apt:      "jq curl",
		brew:     "jq",
	}
	NodeProgram = Program{
		Name:     "Node.js and npm",
		commands: []string{"npm"},
		apt:      "nodejs npm",
		brew:     "node",
	}
	NginxProgram      = Program{Name: "nginx", commands: []string{"nginx"}, places: []string{"/usr/sbin"}, apt: "nginx-light", brew: "nginx"}
	PgBouncerProgram  = Program{Name: "PgBouncer", commands: []string{"pgbouncer"}, places: []string{"/usr/sbin"}, apt: "pgbouncer", brew: "pgbouncer"}
	PrometheusProgram = Program{Name: "Prometheus", commands: []string{"prometheus"}, apt: "prometheus", brew: "prometheus"}
	LuacheckProgram   = Program{
		Name:     "luacheck",
		commands: []string{"luacheck"},
		apt:      "lua-check",
		brew:     "luacheck",
	}
	// The race detector needs a C compiler.
	CompilerProgram = Program{
		Name:     "a C compiler",
		commands: []string{"gcc", "clang"},
		apt:      "gcc libc6-dev",
		brew:     "gcc",
	}
)

// Find returns the program's absolute path, or an error that wraps ErrMissing.
// A wrong override is another error, since installing would not mend it.
func (p Program) Find() (string, error) {
	if path := os.Getenv(p.env); path != "" {
		if p.envFolder {
			path = filepath.Join(path, p.commands[0])
		}
		found, err := exec.LookPath(path)
		if err != nil {
			return "", fmt.Errorf("%s does not lead to %s: %w", p.env, p.Name, err)
		}
		return p.vet(found)
	}
	refusal := fmt.Errorf("%s is %w", p.Name, ErrMissing)
	for _, candidate := range p.candidates() {
		found, err := exec.LookPath(candidate)
		if err != nil {
			continue
		}
		if found, refusal = p.vet(found); refusal == nil {
			return found, nil
		}
	}
	return "", refusal
}

var statedVersion = regexp.MustCompile(` v=((\d+)[.\d]*)`)

// vet returns a program's absolute path, unless it says that it is too old.
func (p Program) vet(path string) (string, error) {
	if p.oldest == 0 {
		return filepath.Abs(path)
	}
	output, _ := exec.CommandContext(context.Background(), path, "--version").Output() // starting it will tell what is wrong
	if match := statedVersion.FindStringSubmatch(string(output)); match != nil {
		if major, _ := strconv.Atoi(match[2]); major < p.oldest {
			return "", fmt.Errorf("%s is %s %s, and %d.0 or later is needed; install a newer one, and put it on PATH or name it in %s", path, p.Name, match[1], p.oldest, p.env)
		}
	}
	return filepath.Abs(path)
}

// candidates lists what to try: PATH, then each place, newest version first.
func (p Program) candidates() []string {
	candidates := slices.Clone(p.commands)
	for _, place := range p.places {
		folders, _ := filepath.Glob(place) // the patterns are well formed
		slices.SortFunc(folders, func(a, b string) int { return versionIn(b) - versionIn(a) })
		for _, folder := range folders {
			for _, command := range p.commands {
				candidates = append(candidates, filepath.Join(folder, command))
			}
		}
	}
	return candidates
}

var versionedFolder = regexp.MustCompile(`(\d+)[.\d]*/bin$`)

// versionIn returns the major version that a folder is named for, or zero.
func versionIn(folder string) int {
	match := versionedFolder.FindStringSubmatch(folder)
	if match == nil {
		return 0
	}
	version, _ := strconv.Atoi(match[1]) // only digits match
	return version
}
