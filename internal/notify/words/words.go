// Package words has what the shopper page, the widget and the mails say, in each language.
package words

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"doorbuster/sdk"
)

// Phrases are by key. Each is a text, or a text for each plural form.
type Phrases map[string]json.RawMessage

// Words are the phrases of every language.
type Words struct {
	languages []language.Tag // English first
	phrases   map[language.Tag]Phrases
	matcher   language.Matcher
}

// Load returns the built-in words, changed and added to by files like de.json in a folder, which may be "".
func Load(folder string) (*Words, error) {
	w := &Words{languages: []language.Tag{language.English}, phrases: map[language.Tag]Phrases{language.English: {}}}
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
			w.languages, w.phrases[tag] = append(w.languages, tag), Phrases{}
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

func readPhrases(folder fs.FS, name string) (given Phrases, err error) {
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

// Choose returns the language that fits a reader's best.
func (w *Words) Choose(preferred string) language.Tag {
	wanted, _, _ := language.ParseAcceptLanguage(preferred) // nonsense gets English
	_, index, confidence := w.matcher.Match(wanted...)
	if confidence == language.No {
		index = 0
	}
	return w.languages[index]
}

// In returns the words of a language. What it lacks comes from its base language, or else from English.
func (w *Words) In(tag language.Tag) Phrases {
	base, _ := tag.Base()
	all := maps.Clone(w.phrases[language.English])
	maps.Copy(all, w.phrases[language.Make(base.String())])
	maps.Copy(all, w.phrases[tag])
	return all
}

// ForPages returns the phrases without those that only mails use.
func (p Phrases) ForPages() Phrases {
	kept := maps.Clone(p)
	maps.DeleteFunc(kept, func(key string, _ json.RawMessage) bool { return strings.HasPrefix(key, "mail.") })
	return kept
}

// Values are the texts for a phrase's placeholders, by name.
type Values map[string]string

var placeholder = regexp.MustCompile(`\{\w+\}`)

// Say returns a phrase with its placeholders filled. Of plural forms it takes "other".
func (p Phrases) Say(key string, values Values) string {
	var forms struct{ Other string }
	if json.Unmarshal(p[key], &forms.Other) != nil {
		_ = json.Unmarshal(p[key], &forms) // an unknown key says nothing, as on the page
	}
	return placeholder.ReplaceAllStringFunc(forms.Other, func(name string) string { return values[strings.Trim(name, "{}")] })
}
