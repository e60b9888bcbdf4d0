package mailsink

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"strings"
)

// Mail is a message that was caught, decoded.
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
	_, parameters, _ := mime.ParseMediaType(m.Header.Get("Content-Type")) // without a boundary the first part fails
	for parts := multipart.NewReader(message.Body, parameters["boundary"]); ; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			return m, nil
		}
		if err != nil {
			return m, fmt.Errorf("find the next part: %w", err)
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return m, fmt.Errorf("read a part: %w", err)
		}
		if strings.HasPrefix(part.Header.Get("Content-Type"), "text/html") {
			m.HTML = string(content)
		} else {
			m.Text = string(content)
		}
	}
}
