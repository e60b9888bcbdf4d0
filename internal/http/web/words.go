package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"doorbuster/sdk"
)

// phrases are by key. Each is a text, or a text for each plural form.
type phrases map[string]json.RawMessage

// Words are what the shopper page and the widget say, in each language.
type Words struct {
	languages []language.Tag // English first
	phrases   map[language.Tag]phrases
	matcher   language.Matcher
}

// LoadWords returns the built-in words, changed and added to by files like de.json in a folder, which may be "".
func LoadWords(folder string) (*Words, error) {
	w := &Words{languages: []language.Tag{language.English}, phrases: map[language.Tag]phrases{language.English: {}}}
	builtIn, _ := fs.Sub(sdk.Files, "words") // the name is well formed
	err := w.add(builtIn, false)
	if err == nil && folder != "" {
		err = w.add(os.DirFS(folder), true)
	}
	w.matcher = language.NewMatcher(w.languages)
	return w, err
}

func (w *Words) add(folder fs.FS, knownKeysOnly bool) error {
	names, _ := fs.Glob(folder, "*.json") // the pattern is well formed
	if len(names) == 0 {
		return errors.New("must name a folder with files like de.json")
	}
	for _, name := range names {
		tag, err := language.Parse(strings.TrimSuffix(name, ".json"))
		if err != nil {
			return fmt.Errorf("%s is not named for a language, as de.json and pt-BR.json are", name)
		}
		given, err := readPhrases(folder, name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if w.phrases[tag] == nil {
			w.languages, w.phrases[tag] = append(w.languages, tag), phrases{}
		}
		for key, phrase := range given {
			if knownKeysOnly && w.phrases[language.English][key] == nil {
				return fmt.Errorf("%s: there is no phrase %q; /sdk/words/en.json has them all", name, key)
			}
			w.phrases[tag][key] = phrase
		}
	}
	return nil
}

func readPhrases(folder fs.FS, name string) (given phrases, err error) {
	file, err := fs.ReadFile(folder, name)
	if err == nil {
		file, _, err = transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), file)
	}
	if err == nil {
		err = json.Unmarshal(file, &given)
	}
	for key, phrase := range given {
		var forms map[string]string
		if phrase[0] != '"' && (json.Unmarshal(phrase, &forms) != nil || forms["other"] == "") {
			return nil, fmt.Errorf(`%q must be a text, or plural forms like {"one": "…", "other": "…"}`, key)
		}
	}
	return given, err
}

// choose returns the language that fits a reader's best.
func (w *Words) choose(preferred string) language.Tag {
	wanted, _, _ := language.ParseAcceptLanguage(preferred) // nonsense gets English
	_, index, confidence := w.matcher.Match(wanted...)
	if confidence == language.No {
		index = 0
	}
	return w.languages[index]
}

// in returns the words of a language. What it lacks comes from its base language, or else from English.
func (w *Words) in(tag language.Tag) phrases {
	base, _ := tag.Base()
	all := maps.Clone(w.phrases[language.English])
	maps.Copy(all, w.phrases[language.Make(base.String())])
	maps.Copy(all, w.phrases[tag])
	return all
}
