package mailsink

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"strings"
)

// Mail is a message that was caught, decoded. Its HTML has the embedded pictures as data URLs.
type Mail struct {
	To         string // as the envelope has it
	Subject    string
	Text, HTML string
	Header     mail.Header
}

// read decodes a message that has a text and an HTML part.
func read(r io.Reader) (m Mail, err error) {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return m, fmt.Errorf("read the headers: %w", err)
	}
	m.Header = message.Header
	m.Subject, err = new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject"))
	if err != nil {
		return m, fmt.Errorf("read the subject: %w", err)
	}
	err = m.readPart(textproto.MIMEHeader(m.Header), message.Body)
	return m, err
}

// readPart takes in a part and all parts within it. The pictures follow the HTML that shows them.
func (m *Mail) readPart(header textproto.MIMEHeader, body io.Reader) error {
	kind, parameters, _ := mime.ParseMediaType(header.Get("Content-Type")) // what has no type is text
	if strings.HasPrefix(kind, "multipart/") {
		return m.readParts(multipart.NewReader(body, parameters["boundary"]))
	}
	content, err := io.ReadAll(body)
	if err != nil {
		return fmt.Errorf("read a part: %w", err)
	}
	switch kind {
	case "text/html":
		m.HTML = string(content)
	case "image/png":
		link := "cid:" + strings.Trim(header.Get("Content-ID"), "<>")
		m.HTML = strings.ReplaceAll(m.HTML, `"`+link+`"`, `"data:image/png;base64,`+strings.Join(strings.Fields(string(content)), "")+`"`)
	default:
		m.Text = string(content)
	}
	return nil
}

func (m *Mail) readParts(parts *multipart.Reader) error {
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("find the next part: %w", err)
		}
		if err := m.readPart(part.Header, part); err != nil {
			return err
		}
	}
}
