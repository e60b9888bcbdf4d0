package mail

import (
	"bytes"
	"cmp"
	_ "embed" // for the templates
	"fmt"
	htmltemplate "html/template"
	"net/url"
	"strings"
	texttemplate "text/template"

	gomail "github.com/wneessen/go-mail"

	"doorbuster/internal/kit/qr"
)

const defaultColor = "#5145e5"

var (
	//go:embed letter.html
	htmlSource string
	//go:embed letter.txt
	textSource string

	htmlLetter = htmltemplate.Must(htmltemplate.New("letter").Parse(htmlSource))
	textLetter = texttemplate.Must(texttemplate.New("letter").Parse(textSource))
)

// Letter is what one mail says. Every string is plain text, and an empty part is left out.
type Letter struct {
	ID       string // the part of the Message-ID before the @
	To       string
	Language string

	Subject    string
	Image      string // a link
	Heading    string
	Paragraphs []string
	Codes      []Code
	Button     Link
	Notes      []string // the small print
	Footer     Link
}

// Code is a text to copy, which is shown large.
type Code struct {
	Text    string
	Details []Detail
	QR      string // if set, the code is also shown as a QR, which these words describe
}

// Detail is a line that belongs to a code, such as its PIN.
type Detail struct{ Name, Value string }

// Link is a URL with its words.
type Link struct{ Label, URL string }

// sheet is a letter on the shop's paper.
type sheet struct {
	Letter
	Shop, Logo     string
	Color, OnColor string
}

func (m *Mailer) render(letter Letter) (*gomail.Msg, error) {
	if !IsAddress(letter.To) {
		return nil, &failure{refusal, "the recipient is no e-mail address"}
	}
	letter.Language = m.Words.Choose(letter.Language).String()
	color := cmp.Or(m.Color, defaultColor)
	s := sheet{Letter: letter, Shop: m.Name, Logo: m.absolute(m.Logo), Color: color, OnColor: readableOn(color)}

	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	message.FromMailAddress(&m.From)
	message.Subject(literal(letter.Subject))
	message.SetMessageIDWithValue(letter.ID + m.From.Address[strings.IndexByte(m.From.Address, '@'):])
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetGenHeader(gomail.HeaderContentLang, letter.Language)
	if err := message.To(letter.To); err != nil {
		return nil, &failure{refusal, "the recipient is no e-mail address"}
	}
	if err := message.SetBodyTextTemplate(textLetter, s); err != nil {
		return nil, fmt.Errorf("write a mail's text: %w", err)
	}
	if err := message.AddAlternativeHTMLTemplate(htmlLetter, s); err != nil {
		return nil, fmt.Errorf("write a mail's HTML: %w", err)
	}
	if err := embedQRs(message, letter.Codes); err != nil {
		return nil, err
	}
	return message, nil
}

// embedQRs puts the pictures into the mail itself. A link to one would hand its code to every proxy that fetches pictures.
func embedQRs(message *gomail.Msg, codes []Code) error {
	for i, code := range codes {
		if code.QR == "" {
			continue
		}
		picture, err := qr.PNG(code.Text)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("qr-%d.png", i) // as letter.html has it
		if err := message.EmbedReader(name, bytes.NewReader(picture), gomail.WithFileContentType("image/png")); err != nil {
			return fmt.Errorf("put a QR code into a mail: %w", err)
		}
	}
	return nil
}

// literal makes a text fit for a header. A space goes into each =?, which a mail program would take for the start of an encoded word.
func literal(text string) string { return strings.ReplaceAll(oneLine(text), "=?", "= ?") }

// absolute returns a link, which may be a path or empty, in a form that works outside the shop's page.
func (m *Mailer) absolute(link string) string {
	base, err := url.Parse(m.PublicURL)
	if err != nil || link == "" {
		return ""
	}
	full, err := base.Parse(link)
	if err != nil {
		return ""
	}
	return full.String()
}

// readableOn returns black for a light colour, and white for a dark one.
func readableOn(color string) string {
	const middle = 140_000 // of a brightness from 0 to 255,000
	var r, g, b int
	_, _ = fmt.Sscanf(color, "#%02x%02x%02x", &r, &g, &b) // the settings have checked it
	if 299*r+587*g+114*b > middle {
		return "#000000"
	}
	return "#ffffff"
}
